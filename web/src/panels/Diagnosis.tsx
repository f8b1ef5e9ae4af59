import { Bar, Link, Ranking } from "../parts/lists";
import { useStore } from "../state/store";
import { finePercent, titleOf } from "../wording";
import { NextTests } from "./NextTests";

export function Diagnosis() {
  const store = useStore();
  const nodes = store.model.value.variables.filter((node) => node.role === "fault");
  if (!nodes.length) {
    return (
      <p class="hint">
        This model names no faults yet. Under Edit, choose a variable and make it a fault or a test. The
        faults are then ranked here, and the tests by what they tell for their cost.
      </p>
    );
  }
  const faults = nodes.flatMap((node) => {
    const now = store.probabilities(store.now.answer.value, node);
    const before = store.probabilities(store.before.value, node);
    return (node.fault_states.length ? node.fault_states : node.states).map((state) => {
      const at = node.states.indexOf(state);
      return {
        node,
        text: `${titleOf(node)}: ${node.state_titles[at]}`,
        p: now?.[at] ?? 0,
        was: before?.[at],
      };
    });
  });
  const isOpen = nodes.some((node) => !store.now.findings.value.has(node.name));

  return (
    <>
      <h3>Likeliest faults</h3>
      <div class="live">
        <Ranking most={6}>
          {faults
            .sort((a, b) => b.p - a.p)
            .map(({ node, text, p, was }) => (
              <li key={node.name + text} data-fault={node.name} data-p={p}>
                <Link to={node.name}>{text}</Link>
                <span class="figure">{finePercent(p)}</span>
                <Bar to={p} mark={was} />
              </li>
            ))}
        </Ranking>
      </div>
      {store.backend.form !== "standing" && !store.now.trouble.value && isOpen && (
        <>
          <h3>Best tests</h3>
          <NextTests />
        </>
      )}
    </>
  );
}
