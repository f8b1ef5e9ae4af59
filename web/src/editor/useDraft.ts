import { useRef, useState } from "preact/hooks";
import type { Action, Draft } from "../backends/messages";
import { useStore } from "../state/store";

/** What was typed and is not yet in the model. It outlasts the editor and the tab, until the model takes it. */
export function useDraft(key: string) {
  const store = useStore();
  const [refusal, setRefusal] = useState<string | null>(null);
  const sent = useRef<Draft | undefined>(undefined);
  const present = () => store.drafts.peek().get(key);

  return {
    draft: store.drafts.value.get(key),
    refusal,
    setRefusal,
    change(cells: Draft) {
      store.editor.setDraft(key, { ...present(), ...cells });
    },
    discard() {
      store.editor.setDraft(key, null);
      setRefusal(null);
    },
    async commit(label: string, action: (draft: Draft) => Action, taken: (draft: Draft) => void) {
      const draft = present();
      if (!draft || draft === sent.current) return;
      sent.current = draft;
      const message = await store.editor.attempt(label, action(draft));
      setRefusal(message);
      if (message) return;
      taken(draft);
      if (present() === draft) store.editor.setDraft(key, null);
    },
  };
}
