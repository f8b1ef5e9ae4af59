import type { Mode, Opened } from "./backends/messages";
import { Choice } from "./parts/Choice";
import { Icon } from "./parts/Icon";
import { Search } from "./Search";
import { useStore } from "./state/store";

export function modelTitle({ model, file, stem }: Opened): string {
  return model.title.trim() || file || (stem === "model" ? "Untitled model" : stem);
}

export function Toolbar({ onHelp }: { onHelp: () => void }) {
  const store = useStore();
  const { editor } = store;
  const opened = store.opened.value;
  const isEditing = store.mode.value === "edit";
  const modes: [Mode, string, string][] = [
    ["observe", "Observe", "A click on a state says that it was seen"],
  ];
  if (opened.model.kind !== "markov") {
    modes.push(["intervene", "Intervene", "A click on a state sets it, whatever its causes"]);
  }
  if (opened.editable) modes.push(["edit", "Edit", "Change the model"]);

  return (
    <header class="toolbar">
      <h1>
        <bdi>{modelTitle(opened)}</bdi>
        {!opened.saved && <small>{opened.folder === null ? "edited" : "not saved"}</small>}
      </h1>
      {modes.length > 1 && (
        <Choice
          label="Mode"
          options={modes}
          value={store.mode.value}
          onChange={(mode) => {
            store.mode.value = mode;
          }}
        />
      )}
      <div class="tools">
        {isEditing &&
          (["undo", "redo"] as const).map((route) => {
            const word = route === "undo" ? "Undo" : "Redo";
            return (
              <button
                key={route}
                type="button"
                class="quiet"
                aria-label={word}
                title={opened[route] ? `${word}: ${opened[route]}` : word}
                aria-disabled={opened[route] === null}
                onClick={() => editor.travel(route)}
              >
                <Icon name={route} />
              </button>
            );
          })}
        {opened.folder !== null && opened.editable && (isEditing || !opened.saved) && (
          <button type="button" class={opened.saved ? "" : "primary"} onClick={() => editor.quickSave()}>
            Save
          </button>
        )}
        {opened.folder !== null && isEditing && (
          <button type="button" onClick={() => editor.saveAs()}>
            Save as…
          </button>
        )}
        <Search />
        <button type="button" class="quiet" aria-label="Help" title="Help (?)" onClick={onHelp}>
          <Icon name="help" />
        </button>
      </div>
    </header>
  );
}
