import { useState } from "preact/hooks";
import { Dialog } from "../parts/Dialog";
import { Notes } from "../parts/lists";
import { useStore } from "../state/store";

export function SaveDialog() {
  const store = useStore();
  const { editor } = store;
  const { file, folder, stem } = store.opened.value;
  const [name, setName] = useState(file ?? `${stem}.json`);
  const [outcome, setOutcome] = useState(editor.saving.value);
  const losses = outcome?.losses ?? [];
  const close = () => {
    editor.saving.value = null;
  };

  async function save(event: Event) {
    event.preventDefault();
    const found = await editor.save(name, losses);
    if (found.refusal || found.losses.length) setOutcome(found);
    else close();
  }

  return (
    <Dialog title="Save the model" onClose={close}>
      <form onSubmit={save}>
        <label class="field">
          <span>File name</span>
          <input
            value={name}
            required
            spellcheck={false}
            onInput={(event) => {
              setName(event.currentTarget.value);
              setOutcome(null);
            }}
          />
        </label>
        <p class="hint prose">
          It goes in <bdi>{folder}</bdi>. The ending gives the format: .json keeps everything, and other
          programs read .xdsl, .net, .dne or .bif.
        </p>
        <Notes
          texts={editor.unfinished.map(
            (variable) => `what was typed for ${variable} is not in the model yet`,
          )}
        />
        <div role="alert">
          {losses.length > 0 && <h3>Not everything fits this file</h3>}
          <Notes texts={losses} />
          {outcome?.refusal && <p class="refusal">{outcome.refusal}</p>}
        </div>
        <div class="actions">
          <button type="button" class="quiet" onClick={close}>
            Cancel
          </button>
          <button type="submit" class="primary">
            {losses.length ? "Save anyway" : "Save"}
          </button>
        </div>
      </form>
    </Dialog>
  );
}
