import { useState } from "preact/hooks";
import { type Figures, own, type Range, type Variable } from "../backends/messages";
import { isHistogram } from "../layout/geometry";
import { Choice } from "../parts/Choice";
import { Field } from "../parts/Field";
import { Histogram, spreadOf } from "../parts/Histogram";
import { Link } from "../parts/lists";
import { NumberField } from "../parts/NumberField";
import { States } from "../parts/States";
import { parsedFinding } from "../state/findings";
import { useStore } from "../state/store";
import { amount, finePercent, quantity, titleOf } from "../wording";
import { Certainty } from "./Certainty";
import { NextTests } from "./NextTests";
import { RuleTable } from "./Policy";
import { DependsOn, Why } from "./reasons";

type Question = "why" | "next" | "depends" | "sure";

export function VariablePanel({ node }: { node: Variable }) {
  const store = useStore();
  const key = store.key(node);
  const answer = store.now.answer.value;
  const figures = own(answer?.numbers, key);
  const rule = answer?.policy?.rules.find(({ decision }) => decision === node.name);
  const worth = own(answer?.policy?.utilities, node.name);
  const explains = store.backend.form !== "standing" && store.model.value.kind !== "diagram";
  const children = store.model.value.variables.filter((v) => v.arcs.some((arc) => arc.parent === node.name));
  const [parentsWord, childrenWord] =
    store.model.value.kind === "markov" ? ["Linked", "Linked"] : ["Parents", "Children"];

  return (
    <>
      <h2>
        <bdi>{store.title(key)}</bdi> {titleOf(node) !== node.name && <small>{node.name}</small>}
      </h2>
      {node.description && <p class="prose">{node.description}</p>}
      {isHistogram(node) && <Histogram node={node} />}
      {node.kind !== "utility" && !node.number?.formula && <States node={node} />}
      {figures && <Summary node={node} figures={figures} />}
      {node.number && <NumberField node={node} />}
      {worth !== undefined && <p>Its part of the expected utility is {amount(worth, 6)}.</p>}
      {rule && <RuleTable rule={rule} />}
      {explains && <Questions node={node} />}
      <Relatives label={parentsWord} names={node.arcs.map((arc) => arc.parent)} />
      <Relatives label={childrenWord} names={children.map((child) => child.name)} />
    </>
  );
}

function Summary({ node, figures }: { node: Variable; figures: Figures }) {
  const text = (value: number) => quantity(node, value, spreadOf(figures));
  const { median, low, high, points, edges, mean, mean_error } = figures;
  if (points.length === 1 && !edges.length) return null;
  const isRough = mean !== null && mean_error !== null && text(mean + mean_error) !== text(mean);
  const parts = [
    mean !== null && !isHistogram(node) && `The mean is ${text(mean)}.`,
    median !== null && `The median is ${text(median)}.`,
    low !== null && high !== null && `The middle 90% runs from ${text(low)} to ${text(high)}.`,
    ...points.slice(0, 3).map(([value, p]) => `It is exactly ${text(value)} with ${finePercent(p)}.`),
    isRough && mean_error > spreadOf(figures) / 500 && `The mean may be off by ${amount(mean_error, 2)}.`,
  ];
  return <p class="live">{parts.filter(Boolean).join(" ")}</p>;
}

function Questions({ node }: { node: Variable }) {
  const store = useStore();
  const key = store.key(node);
  const [question, setQuestion] = useState<Question>("why");
  const [chosen, setChosen] = useState<{ key: string; text: string } | null>(null);
  if (store.now.trouble.value) return null;
  if (store.now.findings.value.has(key)) {
    return <p class="hint">Retract its finding to see why it would be likely, and what it depends on.</p>;
  }
  const isNumber = Boolean(node.number?.formula);
  const text = chosen?.key === key ? chosen.text : "";
  const state = isNumber ? rangeOf(node, text) : node.states.includes(text) ? text : stateOfInterest(node);
  const options: [Question, string][] = [
    ["why", "Why"],
    ["next", store.model.value.has_intervals ? "Next" : "Observe next"],
  ];
  if (store.model.value.kind !== "markov") options.push(["depends", "Depends on"]);
  if (store.model.value.has_intervals) options.push(["sure", "How sure"]);
  const hasState = question === "why" || question === "depends";

  return (
    <section aria-label="Questions">
      <Choice label="Question" options={options} value={question} onChange={setQuestion} />
      {hasState && isNumber && (
        <Field
          label="About its mean, or the chance of a range"
          value={text}
          placeholder="Its mean. Type a range, such as > 120"
          onCommit={(typed) => void setChosen({ key, text: typed })}
        />
      )}
      {hasState && typeof state === "string" && (
        <label class="inline">
          About the state
          <select value={state} onChange={(event) => setChosen({ key, text: event.currentTarget.value })}>
            {node.states.map((each, at) => (
              <option key={each} value={each}>
                {node.state_titles[at]}
              </option>
            ))}
          </select>
        </label>
      )}
      {question === "why" && <Why key={key + text} node={node} state={state} />}
      {question === "next" && <NextTests key={key} target={key} />}
      {question === "sure" && <Certainty key={key} node={node} />}
      {question === "depends" && <DependsOn key={key + text} node={node} state={state} />}
    </section>
  );
}

function rangeOf(node: Variable, text: string): Range | null {
  const value = text.trim() ? parsedFinding(node, text) : null;
  return typeof value === "object" ? value : { low: value, high: value };
}

/** It does not follow the findings, so that a click does not turn the question around. */
function stateOfInterest(node: Variable): string {
  return node.fault_states[0] ?? node.states.find((s) => /^(yes|true|present)$/i.test(s)) ?? node.states[0];
}

function Relatives({ label, names }: { label: string; names: string[] }) {
  const store = useStore();
  if (!names.length) return null;
  return (
    <p class="relatives">
      <span>{label}</span>
      {[...new Set(names)].map((name) => {
        const node = store.nodes.value.get(name) as Variable;
        return (
          <Link key={name} to={store.key(node)} selects>
            {titleOf(node)}
          </Link>
        );
      })}
    </p>
  );
}
