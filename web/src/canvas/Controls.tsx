import { Icon } from "../parts/Icon";
import type { NewKind } from "../state/editor";
import { useStore } from "../state/store";
import { counted } from "../wording";
import type { Camera } from "./camera";

const NEW_KINDS: [NewKind, string, string][] = [
  ["chance", "Variable", "A variable with states and a table"],
  ["number", "Number", "A number that a formula gives"],
  ["intervals", "Intervals", "A number whose intervals have a table"],
  ["decision", "Decision", "A choice between options"],
  ["utility", "Utility", "A gain or a cost"],
];

/** What floats over the drawing. */
export function Controls({ camera, fit }: { camera: Camera; fit: () => void }) {
  const store = useStore();
  const { places, editor } = store;
  const [selected, count] = [store.selected.value, store.nodes.value.size];
  const isEditing = store.mode.value === "edit";
  const add = (kind: NewKind) => {
    if (!places.isWhole) places.focusOn(null);
    camera.hold();
    editor.add(kind, camera.pointAt()).then(() => places.show(store.selected.value ?? ""));
  };
  const tidy = () => {
    places.tidy();
    if (isEditing) editor.make("arrange the variables", places.storing());
  };

  return (
    <>
      {isEditing && (
        <div class="floating top" role="toolbar" aria-label="Add">
          {NEW_KINDS.map(([kind, label, hint]) => (
            <button
              key={kind}
              type="button"
              title={hint}
              aria-label={`Add ${label}`}
              onClick={() => add(kind)}
            >
              <Icon name="plus" />
              {label}
            </button>
          ))}
        </div>
      )}
      {count === 0 && (
        <div class="blank">
          <h2>An empty model</h2>
          <p>{isEditing ? "Add a variable above, or double-click here." : "Choose Edit to add variables."}</p>
        </div>
      )}
      {count > 0 && (
        <div class="floating bottom" role="toolbar" aria-label="View">
          <button
            type="button"
            aria-label="Zoom out"
            title="Zoom out (−)"
            onClick={() => camera.zoomBy(1 / 1.3)}
          >
            <Icon name="minus" />
          </button>
          <button type="button" aria-label="Zoom in" title="Zoom in (+)" onClick={() => camera.zoomBy(1.3)}>
            <Icon name="plus" />
          </button>
          <button type="button" title="Fit the drawing to the window (0)" onClick={fit}>
            Fit
          </button>
          {places.isWhole && (
            <button type="button" title="Lay the variables out anew" onClick={tidy}>
              Arrange
            </button>
          )}
          {selected !== null && selected !== places.centre.value && count > 8 && (
            <button
              type="button"
              title="Show only this variable's neighbours"
              onClick={() => places.focusOn(selected)}
            >
              Neighbours
            </button>
          )}
          {!places.isWhole && (
            <button type="button" class="lit" onClick={() => places.focusOn(null)}>
              Show all {counted(count, "variable")}
            </button>
          )}
        </div>
      )}
      {store.now.isLate.value && (
        <div class="floating working" role="status">
          Working…
          <button type="button" onClick={() => store.now.cancel()}>
            Cancel
          </button>
        </div>
      )}
    </>
  );
}
