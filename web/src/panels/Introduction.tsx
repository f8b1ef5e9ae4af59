import type { Variable } from "../backends/messages";
import { Link, Ranking } from "../parts/lists";
import { LARGE } from "../state/places";
import { useStore } from "../state/store";
import { counted, titleOf } from "../wording";

/** What the panel shows while no variable is chosen. */
export function Introduction() {
  const store = useStore();
  const { variables, description, kind } = store.model.value;
  const explains = store.backend.form !== "standing" && kind !== "diagram";
  const order = new Intl.Collator("en", { numeric: true });
  const byTitle = (a: Variable, b: Variable) => order.compare(titleOf(a), titleOf(b));
  if (!variables.length) return null;
  return (
    <>
      {description && <p class="prose">{description}</p>}
      <p class="hint">
        {variables.length > LARGE
          ? "Find a variable, or click one in the drawing, to see it among its neighbours."
          : `Click a variable's name to see ${explains ? "why it stands where it does, and what to observe next" : "more of it"}.`}
      </p>
      {variables.some((node) => node.arcs.some((arc) => arc.undecided)) && (
        <p class="hint">An arc has a hollow head where the data could not tell its direction.</p>
      )}
      <h3>{counted(variables.length, "variable")}</h3>
      <div class="index">
        <Ranking most={40}>
          {variables.toSorted(byTitle).map((node) => (
            <li key={node.name}>
              <Link to={store.key(node)} selects>
                {titleOf(node)}
              </Link>
            </li>
          ))}
        </Ranking>
      </div>
    </>
  );
}
