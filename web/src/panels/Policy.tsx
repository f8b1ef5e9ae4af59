import type { Rule } from "../backends/messages";
import { Icon } from "../parts/Icon";
import { Link } from "../parts/lists";
import { useStore } from "../state/store";
import { amount, counted, percent, stateTitle } from "../wording";
import { NextTests } from "./NextTests";

export function Policy() {
  const store = useStore();
  const policy = store.now.answer.value?.policy;
  if (!policy) return <p class="hint">The best policy is shown here once the diagram has an answer.</p>;
  const canAsk = store.backend.form !== "standing" && policy.rules.length > 0 && !store.now.trouble.value;
  return (
    <>
      <p class="headline live" data-utility={policy.expected_utility}>
        Expected utility{" "}
        <b>
          {amount(policy.expected_utility, policy.error === 0 ? 6 : 4)}
          {policy.error !== 0 && <small> ± {policy.error === null ? "∞" : amount(policy.error, 2)}</small>}
        </b>
      </p>
      {policy.rules.length === 0 && <p class="hint">No decision is left to make.</p>}
      {policy.rules.map((rule) => (
        <section key={rule.decision}>
          <h3>
            <Link to={rule.decision} />
          </h3>
          <RuleTable rule={rule} />
        </section>
      ))}
      {canAsk && <h3>Worth finding out</h3>}
      {canAsk && <NextTests />}
    </>
  );
}

/** Each option's expected total in each case that a decision can meet. The best has a tick. */
export function RuleTable({ rule }: { rule: Rule }) {
  const store = useStore();
  const nodes = store.nodes.value;
  const decision = nodes.get(rule.decision);
  if (!decision) return null;
  return (
    <div class="scrolling live">
      <table class="rule" data-decision={rule.decision}>
        <thead>
          <tr>
            {rule.sees.map((name) => (
              <th key={name} scope="col">
                <bdi>{store.title(name)}</bdi>
              </th>
            ))}
            {rule.sees.length > 0 && <th class="figure">chance</th>}
            {decision.state_titles.map((option) => (
              <th key={option} scope="col" class="figure option">
                <bdi>{option}</bdi>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rule.rows.map(({ given, choice, probability, utilities }) => (
            <tr key={JSON.stringify(given)} class={probability ? "" : "unreached"}>
              {given.map((state, at) => (
                <td key={rule.sees[at]}>
                  <bdi>{stateTitle(nodes.get(rule.sees[at]), state)}</bdi>
                </td>
              ))}
              {given.length > 0 && <td class="figure">{percent(probability)}</td>}
              {decision.states.map((option, at) => (
                <td key={option} class={option === choice ? "figure best" : "figure"}>
                  {option === choice && <Icon name="check" />}
                  {amount(utilities[at] ?? Number.NaN)}
                  {option === choice && <span class="unseen"> is best</span>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rule.left_out > 0 && <p class="hint">Left out: {counted(rule.left_out, "less likely case")}.</p>}
    </div>
  );
}
