import { useSignalEffect } from "@preact/signals";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { Canvas } from "./canvas/Canvas";
import { ModelEditor } from "./editor/ModelEditor";
import { NodeEditor } from "./editor/NodeEditor";
import { SaveDialog } from "./editor/SaveDialog";
import { Help } from "./Help";
import { Panels } from "./panels/Panels";
import { Timeline } from "./panels/Timeline";
import { Icon } from "./parts/Icon";
import { useStore } from "./state/store";
import { modelTitle, Toolbar } from "./Toolbar";

const NOTICE_MILLISECONDS = 5000;

export function App() {
  const store = useStore();
  const root = useRef<HTMLDivElement>(null);
  const [showsHelp, setShowsHelp] = useState(false);
  const isPage = store.backend.form !== "widget";
  const isEditing = store.mode.value === "edit";

  useLayoutEffect(() => {
    if (isPage) root.current?.focus();
  }, [isPage]);

  useSignalEffect(() => {
    const opened = store.opened.value;
    if (isPage) document.title = `${opened.saved ? "" : "• "}${modelTitle(opened)} · diffbayes`;
  });

  // Set directly, since drawing the whole page anew for these would slow each click.
  useSignalEffect(() => {
    root.current?.setAttribute("aria-busy", String(store.now.busy.value || store.editor.waiting.value > 0));
    root.current?.toggleAttribute("data-late", store.now.isLate.value);
    root.current?.toggleAttribute("data-stale", store.now.trouble.value !== null);
  });

  function onKeyDown(event: KeyboardEvent) {
    const isTyping = (event.target as Element).matches("input, textarea, select");
    const key = event.key.toLowerCase();
    const isCommand = event.ctrlKey || event.metaKey;
    if (isCommand && key === "s" && store.opened.value.folder !== null) store.editor.quickSave();
    else if (isTyping) return;
    else if (isCommand && key === "z") store.editor.travel(event.shiftKey ? "redo" : "undo");
    else if (isCommand && key === "y") store.editor.travel("redo");
    else if (key === "/") root.current?.querySelector<HTMLElement>(".search input")?.focus();
    else if (key === "?") setShowsHelp(true);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only hears the shortcuts of the controls within
    <div ref={root} class={`app ${store.mode.value}`} tabIndex={-1} onKeyDown={onKeyDown}>
      <Toolbar onHelp={() => setShowsHelp(true)} />
      <main>
        <Canvas />
        {store.model.value.kind === "dynamic" && <Timeline />}
        <Notice />
      </main>
      <aside aria-label={isEditing ? "Editor" : "Answers"}>{isEditing ? <Editors /> : <Panels />}</aside>
      {showsHelp && <Help onClose={() => setShowsHelp(false)} />}
      {store.editor.saving.value && <SaveDialog />}
    </div>
  );
}

function Editors() {
  const store = useStore();
  const at = store.model.value.variables.findIndex((node) => node.name === store.selected.value);
  // By position, so that the editor and its focus outlast a new name.
  return at < 0 ? <ModelEditor /> : <NodeEditor key={at} node={store.model.value.variables[at]} />;
}

function Notice() {
  const { notice } = useStore();
  const dismiss = () => {
    notice.value = null;
  };
  useSignalEffect(() => {
    const timer = notice.value?.isError === false ? setTimeout(dismiss, NOTICE_MILLISECONDS) : undefined;
    return () => clearTimeout(timer);
  });
  return (
    <div class="notices" role="status">
      {notice.value && (
        <p class={notice.value.isError ? "notice refused" : "notice"}>
          {notice.value.isError && <Icon name="warning" />}
          <span>{notice.value.text}</span>
          <button type="button" class="quiet" aria-label="Dismiss" onClick={dismiss}>
            <Icon name="close" />
          </button>
        </p>
      )}
    </div>
  );
}
