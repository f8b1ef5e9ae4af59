import { Dialog } from "./parts/Dialog";
import { useStore } from "./state/store";

const ASKING = [
  ["Click a state", "Enter it as a finding, or retract it"],
  ["Shift + click", "Intervene: set it, whatever its causes"],
  ["Ctrl + click", "Allow several states"],
  ["Click a name", "See more of that variable"],
  ["Drag, wheel", "Pan and zoom"],
  ["/", "Find a variable"],
  ["Arrow keys", "Go from card to card"],
  ["1 to 9", "Enter that state of the chosen card"],
  ["Delete", "Retract its finding"],
  ["+  −  0", "Zoom in, zoom out, fit"],
];
const EDITING = [
  ["Double-click", "Add a variable"],
  ["Drag a card's arrow", "Add an arc"],
  ["Shift + arrow keys", "Move the chosen card"],
  ["Delete", "Remove it"],
  ["Ctrl + V in a table", "Paste cells from a spreadsheet"],
  ["Ctrl + Z, Ctrl + Y", "Undo and redo"],
];

function Keys({ rows }: { rows: string[][] }) {
  return (
    <dl class="keys">
      {rows.map(([keys, effect]) => (
        <div key={keys}>
          <dt>{keys}</dt>
          <dd>{effect}</dd>
        </div>
      ))}
    </dl>
  );
}

export function Help({ onClose }: { onClose: () => void }) {
  const { editable, folder } = useStore().opened.value;
  return (
    <Dialog title="Mouse and keys" onClose={onClose}>
      <Keys rows={ASKING} />
      {editable && <h3>While editing</h3>}
      {editable && <Keys rows={folder === null ? EDITING : [...EDITING, ["Ctrl + S", "Save"]]} />}
    </Dialog>
  );
}
