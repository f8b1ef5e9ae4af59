/** Why an answer is what it is, and which of the model's numbers it rests on. */
import { own, type Range, type Variable } from "../backends/messages";
import { spreadOf } from "../parts/Histogram";
import { Awaited, Bar, Link, Ranking } from "../parts/lists";
import { type Store, useStore } from "../state/store";
import { useRequest } from "../state/useRequest";
import { amount, finePercent, quantity, stateTitle } from "../wording";

interface Props {
  node: Variable;
  /** Without it, the answer is the mean. */
  state: string | Range | null;
}

const SURPRISING = Math.log(100);

function wording(store: Store, { node, state }: Props): (value: number | null) => string {
  const figures = own(store.now.answer.value?.numbers, store.key(node));
  const spread = figures ? spreadOf(figures) : 0;
  return (x) => (x === null ? "unknown" : state === null ? quantity(node, x, spread) : finePercent(x));
}

/** Where each value lies on a track that just holds them all. */
function scale(values: number[]): (value: number) => number {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return (value) => (high > low ? (value - low) / (high - low) : 0.5);
}

export function Why(props: Props) {
  const store = useStore();
  const hasFindings = [...store.now.findings.value.values()].some(({ kind }) => kind !== "do");
  if (hasFindings) return <Reasons {...props} />;
  return <p class="hint">Nothing is observed yet. Each finding's part in this answer will be shown here.</p>;
}

function Reasons(props: Props) {
  const store = useStore();
  const pending = useRequest("why", {
    ...store.question.value,
    target: store.key(props.node),
    state: props.state,
  });
  const text = wording(store, props);
  return (
    <Awaited pending={pending}>
      {({ answer, reasons }) => {
        const now = answer ?? 0;
        const at = scale([now, ...reasons.map(({ without }) => without ?? now)]);
        return (
          <>
            <p class="hint">
              It is <b>{text(answer)}</b>. Each bar runs from where it would be without that one finding.
            </p>
            <Ranking>
              {reasons.map(({ finding: key, without, surprise }) => {
                const finding = store.now.findings.value.get(key);
                const hasEffect = without !== null && Math.abs(without - now) > 1e-9 * Math.abs(now);
                return (
                  <li key={key} data-reason={key} data-without={without}>
                    <Link to={key}>{finding && store.findingText(key, finding)}</Link>
                    <span class="figure">
                      <small>{hasEffect ? `${without < now ? "▲" : "▼"} from ` : "no effect"}</small>
                      {hasEffect && text(without)}
                    </span>
                    {hasEffect && <Bar from={at(without)} to={at(now)} mark={at(now)} />}
                    {surprise !== null && surprise > SURPRISING && (
                      <span class="detail">
                        Unexpected: {finePercent(Math.exp(-surprise))} given the other findings.
                      </span>
                    )}
                  </li>
                );
              })}
            </Ranking>
          </>
        );
      }}
    </Awaited>
  );
}

export function DependsOn(props: Props) {
  const store = useStore();
  const target = store.key(props.node);
  const pending = useRequest("sensitivity", { ...store.question.value, target, state: props.state });
  const text = wording(store, props);
  return (
    <Awaited pending={pending}>
      {({ answer, swings }) => {
        if (!swings.length) return <p class="hint">No table entry or named parameter moves this answer.</p>;
        const at = scale([answer, ...swings.flatMap(({ lowered, raised }) => [lowered, raised])]);
        return (
          <>
            <p class="hint">
              It is <b>{text(answer)}</b>. Each bar shows how far it moves if one of the model's numbers is
              off
              {swings.some(({ state }) => state !== null) && ": a probability's odds by a factor of two"}.
            </p>
            <Ranking>
              {swings.map(({ variable, state, given, value, lowered, raised }) => {
                const [low, high] = [Math.min(lowered, answer, raised), Math.max(lowered, answer, raised)];
                return (
                  <li key={[variable, state, given].join()} data-swing={variable}>
                    {state === null ? (
                      <bdi>{variable}</bdi>
                    ) : (
                      <Link to={variable}>
                        {`${store.title(variable)} = ${stateTitle(store.located(variable).node, state)}`}
                      </Link>
                    )}
                    <span class="figure">
                      {text(low)} <small>to</small> {text(high)}
                    </span>
                    <Bar from={at(low)} to={at(high)} mark={at(answer)} />
                    <span class="detail">
                      {state === null ? `is ${amount(value)}, and is moved` : `is ${finePercent(value)}`}{" "}
                      {given}
                    </span>
                  </li>
                );
              })}
            </Ranking>
          </>
        );
      }}
    </Awaited>
  );
}
