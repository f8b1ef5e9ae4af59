/** What is known of a case: one finding for each variable, in the order in which they were entered. */
import type { Case, Range, Value, Variable, Weights } from "../backends/messages";
import { amount, parsedNumber, stateTitle } from "../wording";

export type Finding =
  | { kind: "evidence"; value: Value | Range }
  | { kind: "likelihoods"; value: Weights }
  | { kind: "do"; value: Value | Weights };
export type Findings = ReadonlyMap<string, Finding>;

const KINDS = ["evidence", "likelihoods", "do"] as const;

export function caseOf(findings: Iterable<[string, Finding]>, steps: number): Case {
  const all = [...findings];
  const parts = KINDS.map((kind) => {
    const own = all.filter(([, finding]) => finding.kind === kind);
    return [kind, Object.fromEntries(own.map(([key, { value }]) => [key, value]))];
  });
  return { ...Object.fromEntries(parts), steps };
}

export function findingsOf(given: Case): Findings {
  return new Map(
    KINDS.flatMap((kind) =>
      Object.entries(given[kind]).map(([key, value]) => [key, { kind, value }] as const),
    ),
  );
}

/** The weight that a finding gives each state, if it is about states. */
export function weightsOf(node: Variable, finding: Finding | undefined): Weights | null {
  if (!finding) return null;
  if (typeof finding.value === "object") return finding.kind === "evidence" ? null : finding.value;
  const isState = node.states.includes(finding.value as string);
  return isState ? Object.fromEntries(node.states.map((s) => [s, Number(s === finding.value)])) : null;
}

/** The float next to `x`. */
function beside(x: number, direction: 1 | -1): number {
  if (x === 0) return direction * 1e-300;
  const bits = new BigInt64Array(new Float64Array([x]).buffer);
  bits[0] += BigInt(Math.sign(x) * direction);
  return new Float64Array(bits.buffer)[0];
}

/** A range includes its ends, so "> 5" starts just past 5 wherever 5 itself can have a probability. */
function past(node: Variable, end: Value, direction: 1 | -1): Value {
  if (typeof end === "string") return end;
  if (node.number?.whole) return direction > 0 ? Math.floor(end) + 1 : Math.ceil(end) - 1;
  return node.number?.even ? end : beside(end, direction);
}

/** "72.5", "60 to 80", "60..80", "> 120" or "<= 5". Other text may be a date or the name of a state. */
export function parsedFinding(node: Variable, text: string): Value | Range {
  const value = (part: string) => parsedNumber(part) ?? part.trim();
  if (node.states.includes(text.trim()) && !node.number?.formula) return text.trim();
  const bound = /^\s*(<=|>=|<|>|≤|≥)(.+)$/.exec(text);
  if (bound) {
    const [, sign, end] = bound;
    if (sign === ">") return { low: past(node, value(end), 1), high: null };
    if (sign === "<") return { low: null, high: past(node, value(end), -1) };
    return ">=≥".includes(sign) ? { low: value(end), high: null } : { low: null, high: value(end) };
  }
  const ends = text.split(/\.\.|\sto\s|–/);
  if (ends.length !== 2) return value(text);
  const [low, high] = ends.map((end) => (end.trim() ? value(end) : null));
  return { low, high };
}

function boundText(end: Value, direction: 1 | -1): string {
  const plain = typeof end === "string" ? end : Math.abs(end) === 1e-300 ? 0 : Number(end.toPrecision(15));
  const isStrict = typeof plain === "number" && beside(plain, direction) === end;
  const sign = isStrict ? (direction > 0 ? ">" : "<") : direction > 0 ? "≥" : "≤";
  return `${sign} ${isStrict ? plain : end}`;
}

/** As it could be typed. */
export function valueText(node: Variable, finding: Finding): string {
  if (typeof finding.value !== "object") return stateTitle(node, String(finding.value));
  if (finding.kind === "evidence") {
    const { low, high } = finding.value;
    if (low !== null && high !== null) return `${low} to ${high}`;
    return low === null ? boundText(high ?? "", -1) : boundText(low, 1);
  }
  const allowed = Object.entries(finding.value).filter(([, weight]) => weight);
  return allowed.every(([, weight]) => weight === 1)
    ? allowed.map(([state]) => stateTitle(node, state)).join(" or ")
    : allowed.map(([state, weight]) => `${stateTitle(node, state)} ${amount(weight, 3)}`).join(", ");
}

/** The finding for a node after an edit, if it still makes sense. `states` has the new name of each. */
export function carried(finding: Finding, old: Variable, node: Variable, states: string[]): Finding | null {
  const renamed = (state: string) => states[old.states.indexOf(state)];
  if (typeof finding.value === "object" && finding.kind !== "evidence") {
    const weights = Object.entries(finding.value).map(([state, weight]) => [renamed(state), weight] as const);
    const fits = weights.length === node.states.length && weights.every(([s]) => node.states.includes(s));
    return fits ? { kind: finding.kind, value: Object.fromEntries(weights) } : null;
  }
  if (!old.states.includes(finding.value as string)) return node.number ? finding : null;
  const value = renamed(finding.value as string);
  return node.states.includes(value) ? ({ kind: finding.kind, value } as Finding) : null;
}
