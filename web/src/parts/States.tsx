import { own, type Variable } from "../backends/messages";
import { weightsOf } from "../state/findings";
import { useStore } from "../state/store";
import { useFinding } from "../state/useFinding";
import { change, finePercent, percent } from "../wording";
import { Icon } from "./Icon";

interface Props {
  node: Variable;
  /** With more states than this, only the likeliest are shown. */
  most?: number;
  tabs?: boolean;
}

/** A bar for each state. A click enters it as a finding. */
export function States({ node, most = Infinity, tabs = true }: Props) {
  const store = useStore();
  const key = store.key(node);
  const now = store.probabilities(store.now.answer.value, node);
  const before = store.probabilities(store.before.value, node);
  const allowed = weightsOf(node, useFinding(key));
  const isDetailed = most === Infinity;
  const errors = isDetailed ? own(store.now.answer.value?.errors, key) : undefined;

  let shown = [...node.states.keys()];
  if (shown.length > most) {
    const rank = (at: number) => (now?.[at] ?? 0) + Math.sign(own(allowed ?? {}, node.states[at]) ?? 0);
    shown = shown
      .sort((a, b) => rank(b) - rank(a))
      .slice(0, most - 1)
      .sort((a, b) => a - b);
  }

  function choose(event: MouseEvent, state: string) {
    if (event.ctrlKey || event.metaKey) store.allow(node, state);
    else store.enter(node, state, event.shiftKey || undefined);
  }

  return (
    <div class="states">
      {shown.map((at) => {
        const [state, p] = [node.states[at], now?.[at]];
        const isChosen = Boolean(own(allowed ?? {}, state));
        const moved = p !== undefined && before && !allowed ? change(p, before[at]) : "";
        const error = own(errors, state) ?? 0;
        return (
          <button
            key={state}
            type="button"
            class="state"
            data-state={state}
            data-p={p}
            style={{
              backgroundSize: `${moved ? 100 * (before?.[at] ?? 0) : 0}% 2px, ${100 * (p ?? 0)}% 100%`,
            }}
            aria-pressed={isChosen}
            tabIndex={tabs ? 0 : -1}
            title={`${node.state_titles[at]}${p === undefined ? "" : `: ${finePercent(p)}`}`}
            onClick={(event) => choose(event, state)}
          >
            {isChosen && <Icon name="check" />}
            <bdi>{node.state_titles[at]}</bdi>
            {moved && <span class="change">{moved}</span>}
            <span class="figure">
              {p === undefined ? "" : isDetailed ? finePercent(p) : percent(p)}
              {error > 1e-3 * (p ?? 0) && ` ± ${finePercent(error)}`}
            </span>
          </button>
        );
      })}
      {shown.length < node.states.length && (
        <button type="button" class="state more" tabIndex={-1} onClick={() => store.select(node.name)}>
          {node.states.length - shown.length} less likely states…
        </button>
      )}
    </div>
  );
}
