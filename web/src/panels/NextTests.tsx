import type { Test } from "../backends/messages";
import { Awaited, Bar, Link, Ranking } from "../parts/lists";
import { useStore } from "../state/store";
import { useRequest } from "../state/useRequest";
import { amount } from "../wording";

/** What to observe next: for one `target`, or else for the model's faults or decisions. */
export function NextTests({ target }: { target?: string }) {
  const store = useStore();
  const pending = useRequest("next", { ...store.question.value, targets: target ? [target] : undefined });
  const isUtility = store.model.value.kind === "diagram";
  const isCopy = (key: string) => Boolean(store.located(key).node?.static && store.located(key).step);

  return (
    <Awaited pending={pending}>
      {({ tests }) => {
        const useful = tests
          .map((test) => ({ ...test, value: test.value ?? Infinity }))
          .filter(({ variable, value }) => value > 1e-9 && !isCopy(variable));
        const most = Math.max(...useful.map((test) => test.value).filter(Number.isFinite), 1e-9);
        const hasCosts = useful.some((test) => test.cost !== null);
        if (!useful.length) return <p class="hint">No single observation would tell more.</p>;
        return (
          <>
            <p class="hint">
              {isUtility
                ? "What seeing each would add to the expected utility."
                : `What each would tell${hasCosts ? ", best for its cost first" : ""}. One bit settles a coin toss.`}
            </p>
            <Ranking>
              {useful.map((test) => (
                <li key={test.variable} data-test={test.variable} data-value={test.value}>
                  <Link to={test.variable} />
                  <span class="figure">
                    {test.error > test.value / 100 ? "≈ " : ""}
                    {amount(test.value, isUtility ? 4 : 2)}
                    {isUtility ? "" : " bits"}
                    {test.cost !== null && (
                      <small> {test.cost ? `· costs ${amount(test.cost)}` : "· free"}</small>
                    )}
                  </span>
                  <Bar to={Math.min(1, test.value / most)} />
                  {!target && !isUtility && <Results test={test} />}
                </li>
              ))}
            </Ranking>
          </>
        );
      }}
    </Awaited>
  );
}

/** A test's result is entered right in the list. */
function Results({ test }: { test: Test }) {
  const store = useStore();
  const { node } = store.located(test.variable);
  if (!node || node.number?.formula || node.states.length > 6) return null;
  return (
    <span class="results">
      {node.states.map((state, at) => (
        <button
          key={state}
          type="button"
          title="Enter this result"
          onClick={() => store.enter(node, state, false)}
        >
          <bdi>{node.state_titles[at]}</bdi>
        </button>
      ))}
    </span>
  );
}
