import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Action, Draft } from "../backends/messages";
import { useStore } from "../state/store";

/** What was typed and is not yet in the model. It outlasts the editor and the tab, until the model takes it. */
export function useDraft(variable: string, ...shape: unknown[]) {
  const key = JSON.stringify([variable, ...shape]);
  const store = useStore();
  const [refusal, setRefusal] = useState<string | null>(null);
  const sent = useRef<Draft | undefined>(undefined);
  const present = () => store.drafts.peek().get(key);

  // What was typed for another shape of this node fits nowhere any longer.
  useLayoutEffect(() => {
    for (const other of store.drafts.peek().keys()) {
      if (other !== key && JSON.parse(other)[0] === variable) store.editor.setDraft(other, null);
    }
  }, [store, key, variable]);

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
