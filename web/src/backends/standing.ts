/** The file that stands alone: it answers the page's queries from the plan that it holds. */
import { type Backend, Refusal } from "./backend";
import { Intervals, type IntervalsContent } from "./intervals";
import type { Answer, Case, Opened, Outline, Query, Range, Routes, Rule, Value, Weights } from "./messages";
import { own } from "./messages";
import { type Plan, Sweep } from "./sweep";

export interface Content {
  name: string;
  model: Outline;
  case: Case;
  notes: string[];
  /** A utility is a variable whose second state's probability runs from its low to its high. */
  diagram: { rules: Rule[]; utilities: [name: string, low: number, high: number][] } | null;
  variables: [name: string, states: string[]][];
  intervals: [name: string, IntervalsContent][];
  plan: Plan;
}

class Network {
  private readonly sweep: Sweep;
  private readonly numbers: Map<string, number>;
  private readonly intervals: Map<string, Intervals>;
  private readonly decisions: Set<string>;

  constructor(private readonly content: Content) {
    this.sweep = new Sweep(content.plan);
    this.numbers = new Map(content.variables.map(([name], at) => [name, at]));
    this.intervals = new Map(content.intervals.map(([name, each]) => [name, new Intervals(each)]));
    this.decisions = new Set(content.diagram?.rules.map((rule) => rule.decision));
  }

  query(asked: Query): Answer {
    const weights = new Map<number, number[]>();
    for (const [name, value] of Object.entries(asked.evidence)) {
      const isRange = typeof value === "object";
      weights.set(this.number(name), isRange ? this.within(name, value) : this.only(name, value));
    }
    for (const [name, value] of [...Object.entries(asked.likelihoods), ...Object.entries(asked.do)]) {
      const isSpread = typeof value === "object";
      weights.set(this.number(name), isSpread ? this.weighed(name, value) : this.only(name, value));
    }
    const cut = [
      ...Object.keys(asked.do),
      ...Object.keys(asked.evidence).filter((v) => this.decisions.has(v)),
    ];
    const { logEvidence, marginals } = this.sweep.run(weights, new Set(cut.map((name) => this.number(name))));
    if (logEvidence === -Infinity) throw new Refusal("impossible", "the evidence is impossible");
    const answer = { log_evidence: logEvidence, exact: true, errors: {}, warnings: [] };
    if (asked.targets?.length === 0) return { ...answer, marginals: {}, numbers: {}, policy: null };

    const found = marginals();
    const named = this.content.variables.map(([name, states], v) => [
      name,
      Object.fromEntries(states.map((state, at) => [state, found[v][at]])),
    ]);
    const numbers = asked.numbers.map((name) => {
      const given = own(asked.evidence, name) ?? own(asked.do, name);
      const isState = typeof given === "string" && this.states(name).includes(given);
      const isSpread = typeof own(asked.do, name) === "object";
      const known = isState || isSpread ? undefined : (given as Value | Range | undefined);
      return [name, this.intervals.get(name)?.figures(found[this.number(name)], known)];
    });
    return {
      ...answer,
      marginals: Object.fromEntries(named),
      numbers: Object.fromEntries(numbers),
      policy: this.policy(found),
    };
  }

  private policy(found: number[][]): Answer["policy"] {
    const { diagram } = this.content;
    if (!diagram) return null;
    const parts = diagram.utilities.map(
      ([name, low, high]) => [name, low + (high - low) * found[this.number(name)][1]] as const,
    );
    const total = parts.reduce((sum, [, part]) => sum + part, 0);
    return { expected_utility: total, error: 0, utilities: Object.fromEntries(parts), rules: diagram.rules };
  }

  private number(name: string): number {
    return this.numbers.get(name) as number;
  }

  private states(name: string): string[] {
    return this.content.variables[this.number(name)][1];
  }

  private only(name: string, value: Value): number[] {
    const named = this.states(name).indexOf(value as string);
    const position = named < 0 ? this.intervals.get(name)?.position(value) : named;
    return this.states(name).map((_, at) => Number(at === position));
  }

  private within(name: string, range: Range): number[] {
    return (this.intervals.get(name) as Intervals).shares(range);
  }

  private weighed(name: string, weights: Weights): number[] {
    return this.states(name).map((state) => own(weights, state) ?? 0);
  }
}

export function standing(content: Content): Backend {
  const network = new Network(content);
  const opened: Opened = {
    model: content.model,
    revision: 0,
    editable: false,
    folder: null,
    file: null,
    stem: content.name,
    saved: true,
    undo: null,
    redo: null,
    view: { case: content.case, page: {} },
  };
  return {
    form: "standing",
    notes: content.notes,
    async call<R extends keyof Routes>(route: R, request: Routes[R][0], signal?: AbortSignal) {
      if (route === "open") return opened as Routes[R][1];
      if (route !== "query") throw new Refusal("forbidden", "this file only asks and compares");
      await new Promise((resolve) => setTimeout(resolve)); // the click shows first
      signal?.throwIfAborted();
      return network.query(request as Query) as Routes[R][1];
    },
  };
}
