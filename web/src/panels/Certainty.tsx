import { own, type Variable } from "../backends/messages";
import { Awaited, Bar, Ranking } from "../parts/lists";
import { useStore } from "../state/store";
import { useRequest } from "../state/useRequest";
import { finePercent, quantity } from "../wording";

/** The intervals of a learned network's answer. */
export function Certainty({ node }: { node: Variable }) {
  const store = useStore();
  const pending = useRequest("interval", { ...store.question.value, target: store.key(node) });
  const now = store.probabilities(store.now.answer.value, node);
  return (
    <Awaited pending={pending}>
      {({ states, mean }) => (
        <>
          <p class="hint">
            What the rows that the model learned from leave open, at 95%, if its arcs are right.
          </p>
          {mean && (
            <p>
              The mean lies from {quantity(node, mean[0], mean[1] - mean[0])} to{" "}
              {quantity(node, mean[1], mean[1] - mean[0])}.
            </p>
          )}
          <Ranking>
            {node.states.flatMap((state, at) => {
              const ends = own(states, state);
              return ends ? (
                <li key={state} data-bounded={state} data-low={ends[0]}>
                  <bdi>{node.state_titles[at]}</bdi>
                  <span class="figure">
                    {finePercent(ends[0])} <small>to</small> {finePercent(ends[1])}
                  </span>
                  <Bar from={ends[0]} to={ends[1]} mark={now?.[at]} />
                </li>
              ) : (
                []
              );
            })}
          </Ranking>
        </>
      )}
    </Awaited>
  );
}
