import { useState } from "preact/hooks";
import { own, type Variable } from "../backends/messages";
import { Field } from "../parts/Field";
import { spreadOf } from "../parts/Histogram";
import { Icon } from "../parts/Icon";
import { valueText } from "../state/findings";
import { useStore } from "../state/store";
import { percent, quantity, titleOf } from "../wording";

const MOST_STEPS = 200;

/** A row for each variable and a column for each step. The drawing shows the step that is chosen. */
export function Timeline() {
  const store = useStore();
  const steps = Array.from({ length: store.steps.value }, (_, step) => step);

  async function setSteps(text: string) {
    const count = Number(text);
    if (!Number.isInteger(count) || count < 1 || count > MOST_STEPS) return `From 1 to ${MOST_STEPS}.`;
    store.setSteps(count);
    return null;
  }

  return (
    <section class="timeline" aria-label="Timeline">
      <header>
        <h2>Timeline</h2>
        <p class="hint">Choose a step, and enter its findings above. Each step's answer uses all of them.</p>
        {store.backend.form !== "standing" && (
          <Field label="Steps" value={String(steps.length)} onCommit={setSteps} />
        )}
      </header>
      <div class="scrolling">
        <table>
          <thead>
            <tr>
              <th scope="row">Step</th>
              {steps.map((step) => (
                <th key={step} scope="col">
                  <button
                    type="button"
                    aria-label={`Step ${step}`}
                    aria-pressed={step === store.step.value}
                    onClick={() => {
                      store.step.value = step;
                    }}
                  >
                    {step}
                  </button>
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {store.model.value.variables.map((node) => (
              <Row key={node.name} node={node} />
            ))}
          </tbody>
        </table>
      </div>
    </section>
  );
}

function Row({ node }: { node: Variable }) {
  const store = useStore();
  const [state, setState] = useState(node.states.length - 1);
  const isNumber = node.number?.formula;
  const keys = store.keys(node);
  const series = (answer = store.now.answer.value) =>
    keys.map((key) =>
      isNumber ? own(answer?.numbers, key)?.mean : store.probabilities(answer, node, key)?.[state],
    );
  const [values, before] = [series(), series(store.before.value)];
  const bands = keys.map((key, step) => {
    const figures = own(store.now.answer.value?.numbers, key);
    return isNumber ? [figures?.low, figures?.high] : [0, values[step]];
  });
  const known = [...bands.flat(), ...before].filter((value) => typeof value === "number");
  const [low, high] = isNumber ? [Math.min(...known), Math.max(...known)] : [0, 1];
  const share = (length: number) => `${(100 * length) / (high - low || 1)}%`;

  return (
    <tr data-row={node.name}>
      <th scope="row">
        <bdi>{titleOf(node)}</bdi>
        {isNumber ? (
          <small>mean, 90%</small>
        ) : (
          <select
            aria-label={`State of ${titleOf(node)} in the timeline`}
            value={state}
            onChange={(event) => setState(Number(event.currentTarget.value))}
          >
            {node.states.map((each, at) => (
              <option key={each} value={at}>
                {node.state_titles[at]}
              </option>
            ))}
          </select>
        )}
      </th>
      {values.map((value, step) => {
        const [key, was, [from, to]] = [keys[step], before[step], bands[step]];
        const finding = store.now.findings.value.get(key);
        const figures = own(store.now.answer.value?.numbers, key);
        const given = finding && (finding.kind === "do" ? "set" : "seen");
        const text = (x: number) => (isNumber && figures ? quantity(node, x, spreadOf(figures)) : percent(x));
        return (
          <td key={`${step}${key}`} class={step === store.step.value ? "present" : ""}>
            <button
              type="button"
              class={`cell ${given ?? ""}`}
              tabIndex={-1}
              data-p={value}
              onClick={() => {
                store.step.value = step;
                store.select(node.name);
              }}
            >
              {from != null && to != null && (
                <span class="fill live" style={{ bottom: share(from - low), height: share(to - from) }} />
              )}
              {was != null && was !== value && (
                <span class="level live" style={{ bottom: share(was - low) }} />
              )}
              {finding && <Icon name="check" />}
              <bdi class="live">{finding ? valueText(node, finding) : value == null ? "" : text(value)}</bdi>
            </button>
          </td>
        );
      })}
    </tr>
  );
}
