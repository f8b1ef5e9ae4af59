import { useState } from "preact/hooks";
import { Explanation } from "../parts/Explanation";
import { Icon } from "../parts/Icon";
import { Link, Notes } from "../parts/lists";
import { findingsOf } from "../state/findings";
import { useStore } from "../state/store";
import { scientific } from "../wording";

const MOST = 30;

export function FindingsList() {
  const store = useStore();
  const { now } = store;
  const [showsAll, setShowsAll] = useState(false);
  const findings = [...now.findings.value];
  const shown = showsAll ? findings : findings.slice(-MOST);
  const [answer, trouble] = [now.answer.value, now.trouble.value];
  const isPinned = store.isPinned.value;
  const { cases, kind } = store.model.value;
  const observed = findings.filter(([, finding]) => finding.kind !== "do");
  const isDensity = observed.some(
    ([key, { value }]) => typeof value === "number" && store.located(key).node?.number?.formula,
  );
  const hasChance = observed.length > 0 && (kind === "network" || kind === "dynamic") && !isDensity;

  function recall(at: number) {
    now.findings.value = findingsOf({ evidence: cases[at][1], likelihoods: {}, do: {}, steps: 1 });
  }

  return (
    <section class="findings" aria-label="Findings">
      <header>
        <h2>Findings</h2>
        {cases.length > 0 && kind !== "dynamic" && (
          <select aria-label="Saved cases" value="" onChange={(e) => recall(Number(e.currentTarget.value))}>
            <option value="" disabled>
              Saved cases
            </option>
            {cases.map(([name], at) => (
              <option key={name} value={at}>
                {name}
              </option>
            ))}
          </select>
        )}
        {findings.length > 0 && (
          <button
            type="button"
            class="quiet"
            onClick={() => {
              now.findings.value = new Map();
            }}
          >
            Clear
          </button>
        )}
        <button
          type="button"
          title={isPinned ? "Stop comparing" : "Keep these findings, to compare others with"}
          disabled={!isPinned && trouble !== null}
          onClick={() => store.setPinned(!isPinned)}
        >
          {isPinned ? "Unpin" : "Pin"}
        </button>
      </header>
      {findings.length === 0 && (
        <p class="hint">
          {store.mode.value === "intervene"
            ? "Click a state to set it. Only its effects follow."
            : "Click a state that you have seen, and every bar follows."}
        </p>
      )}
      <ul class="chips">
        {shown.length < findings.length && (
          <li>
            <button type="button" class="link" onClick={() => setShowsAll(true)}>
              {findings.length - shown.length} earlier findings…
            </button>
          </li>
        )}
        {shown.map(([key, finding]) => (
          <li key={key} class={finding.kind === "do" ? "set" : "seen"}>
            <Link to={key}>{store.findingText(key, finding)}</Link>
            <button
              type="button"
              class="quiet"
              aria-label={`Retract ${store.title(key)}`}
              onClick={() => now.set(key, null)}
            >
              <Icon name="close" />
            </button>
          </li>
        ))}
      </ul>
      {trouble && <Explanation trouble={trouble} />}
      {!trouble && answer && hasChance && (
        <p class="hint live" data-log-evidence={answer.log_evidence}>
          Probability of these findings: {scientific(answer.log_evidence)}
        </p>
      )}
      {!trouble && answer?.exact === false && <p class="hint">These answers are estimates.</p>}
      <Notes texts={[...store.backend.notes, ...(trouble ? [] : (answer?.warnings ?? []))]} />
    </section>
  );
}
