import { batch } from "@preact/signals";
import { type Answer, own, type Variable } from "../backends/messages";
import { spreadOf } from "../parts/Histogram";
import { Bar, Link, Ranking } from "../parts/lists";
import { type Store, useStore } from "../state/store";
import { amount, finePercent, quantity } from "../wording";

interface Difference {
  key: string;
  /** From 0 to 1: the probability that moved to other states. */
  size: number;
  label: string;
  before: string;
  now: string;
  ends?: [number, number];
}

function difference(store: Store, node: Variable, key: string, answers: Answer[]): Difference[] {
  const [before, now] = answers.map((answer) => store.probabilities(answer, node, key));
  if (!before || !now) return [];
  const moves = now.map((p, at) => p - before[at]);
  // A risk that is small either way still counts if it has grown or shrunk by a tenth.
  const counts = (at: number) =>
    Math.abs(moves[at]) > Math.min(5e-4, 0.1 * Math.max(now[at], before[at], 1e-13));
  const moved = [...moves.keys()].filter(counts);
  if (!moved.length) return [];
  const size = moves.reduce((sum, move) => sum + Math.abs(move), 0) / 2;
  const figures = answers.map((answer) => own(answer.numbers, key));
  if (node.number?.formula) {
    const [was, is] = figures.map((each) =>
      each?.mean == null ? "?" : quantity(node, each.mean, spreadOf(each)),
    );
    return was === is && size < 0.01 ? [] : [{ key, size, label: "mean", before: was, now: is }];
  }
  const at = moved.reduce((best, each) => (moves[each] > moves[best] ? each : best));
  const [was, is] = [before[at], now[at]];
  return [
    {
      key,
      size,
      label: node.state_titles[at],
      before: finePercent(was),
      now: finePercent(is),
      ends: [was, is],
    },
  ];
}

export function Compare() {
  const store = useStore();
  const { now, pinned } = store;
  if (!store.isPinned.value) {
    return (
      <p class="hint">
        Pin the present findings, then change them. A line under each bar shows how long it was, and the
        largest differences are listed here.
      </p>
    );
  }
  const [before, answer] = [store.before.value, now.answer.value];
  const kept = [...pinned.findings.value].map((each) => store.findingText(...each));
  const isGiven = (key: string) => now.findings.value.has(key) || pinned.findings.value.has(key);
  const differences =
    before && answer
      ? store.model.value.variables.flatMap((node) =>
          [...new Set(store.keys(node))]
            .filter((key) => !isGiven(key))
            .flatMap((key) => difference(store, node, key, [before, answer])),
        )
      : [];
  const swap = () =>
    batch(() => {
      [now.findings.value, pinned.findings.value] = [pinned.findings.value, now.findings.value];
    });

  return (
    <>
      <header>
        <h3>Pinned</h3>
        <button
          type="button"
          class="quiet"
          title="Exchange the pinned findings and the present ones"
          onClick={swap}
        >
          Swap
        </button>
        <button
          type="button"
          class="quiet"
          title="Pin the present findings instead"
          onClick={() => store.setPinned(true)}
        >
          Replace
        </button>
      </header>
      <p class="prose">{kept.join(", ") || "No findings."}</p>
      {pinned.trouble.value && <p class="note">{pinned.trouble.value.message}</p>}
      <h3>From pinned to now</h3>
      <p class="hint">On the cards, a line under a bar is its pinned length.</p>
      <div class="live" aria-busy={pinned.busy.value}>
        {before?.policy && answer?.policy && (
          <p>
            Expected utility: {amount(before.policy.expected_utility)} →{" "}
            <b>{amount(answer.policy.expected_utility)}</b>
          </p>
        )}
        {differences.length === 0 && (
          <p class="hint">No other variable differs yet. Enter or retract a finding.</p>
        )}
        <Ranking most={12}>
          {differences
            .sort((a, b) => b.size - a.size)
            .map(({ key, label, before, now, ends }) => (
              <li key={key} data-differs={key}>
                <Link to={key}>{`${store.title(key)}: ${label}`}</Link>
                <span class="figure">
                  <small>{before} → </small>
                  {now}
                </span>
                {ends && <Bar to={ends[1]} mark={ends[0]} />}
              </li>
            ))}
        </Ranking>
      </div>
    </>
  );
}
