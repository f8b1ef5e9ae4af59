/** All that one page shows, and the questions that follow from it. */
import { batch, computed, effect, signal, untracked } from "@preact/signals";
import { createContext } from "preact";
import { useContext } from "preact/hooks";
import type { Backend } from "../backends/backend";
import type {
  Answer,
  Draft,
  Mode,
  Opened,
  Question,
  Range,
  Value,
  Variable,
  View,
} from "../backends/messages";
import { own } from "../backends/messages";
import { isHistogram } from "../layout/geometry";
import { counted, titleOf } from "../wording";
import { Editor } from "./editor";
import { carried, caseOf, type Finding, type Findings, findingsOf, valueText, weightsOf } from "./findings";
import { Places } from "./places";
import { Scenario } from "./scenario";

const REMEMBER_MILLISECONDS = 100;

export type Tab = "variable" | "compare" | "diagnosis" | "policy";

export class Store {
  readonly opened;
  readonly model = computed(() => this.opened.value.model);
  readonly revision = computed(() => this.opened.value.revision);
  readonly nodes = computed(() => new Map(this.model.value.variables.map((node) => [node.name, node])));
  readonly now: Scenario;
  readonly pinned: Scenario;
  readonly isPinned = signal(false);
  readonly mode = signal<Mode>("observe");
  readonly selected = signal<string | null>(null);
  readonly tab = signal<Tab>("variable");
  readonly steps = signal(1);
  readonly step = signal(0);
  readonly drafts = signal<ReadonlyMap<string, Draft>>(new Map());
  readonly notice = signal<{ text: string; isError: boolean } | null>(null);
  readonly places: Places;
  readonly editor = new Editor(this);
  private readonly stops: (() => void)[];
  private remembering: Promise<unknown> = Promise.resolve();

  /** The pinned scenario's answer. */
  readonly before = computed(() =>
    this.isPinned.value && !this.pinned.trouble.value ? this.pinned.answer.value : null,
  );

  readonly question = computed<Question>(() => ({
    ...caseOf(this.now.findings.value, this.steps.value),
    revision: this.revision.value,
  }));

  /** The numbers whose histograms are shown, as text, so that the same list again asks nothing anew. */
  private readonly numbers = computed(() => {
    const shown = this.model.value.variables.filter(
      (node) => node.number && (isHistogram(node) || node.name === this.selected.value),
    );
    return JSON.stringify([...new Set(shown.flatMap((node) => this.keys(node)))]);
  });

  constructor(
    readonly backend: Backend,
    opened: Opened,
  ) {
    const { case: given, page } = opened.view;
    this.opened = signal(opened);
    this.places = new Places(this.nodes);
    this.now = new Scenario(backend, () => this.editor.reopen());
    this.pinned = new Scenario(backend, () => {});
    this.now.findings.value = this.known(findingsOf(given));
    this.steps.value = given.steps;
    if (page.pinned) this.pinned.findings.value = this.known(findingsOf(page.pinned));
    this.isPinned.value = Boolean(page.pinned);
    this.drafts.value = new Map(page.drafts);
    this.selected.value = this.nodes.value.has(page.selected ?? "") ? (page.selected as string) : null;
    this.mode.value = page.mode ?? (opened.editable && !opened.model.variables.length ? "edit" : "observe");
    if (opened.model.kind === "diagram") this.tab.value = "policy";
    else if (opened.model.variables.some((node) => node.role === "fault")) this.tab.value = "diagnosis";

    this.stops = [
      effect(() => this.ask(this.now)),
      effect(() => (this.isPinned.value ? this.ask(this.pinned) : undefined)),
      effect(() => this.remember()),
    ];
  }

  close(): void {
    for (const stop of this.stops) stop();
    this.now.stop();
    this.pinned.stop();
  }

  /** What a finding or an answer calls a node. In a dynamic network that depends on the step. */
  key(node: Variable, step = this.step.value): string {
    return this.model.value.kind === "dynamic" ? `${node.name}[${node.static ? 0 : step}]` : node.name;
  }

  keys(node: Variable): string[] {
    const count = this.model.value.kind === "dynamic" ? this.steps.value : 1;
    return Array.from({ length: count }, (_, step) => this.key(node, step));
  }

  located(key: string): { node: Variable | undefined; step: number | null } {
    const parts = this.model.value.kind === "dynamic" ? /^(.*)\[(\d+)\]$/s.exec(key) : null;
    return { node: this.nodes.value.get(parts?.[1] ?? key), step: parts ? Number(parts[2]) : null };
  }

  title(key: string): string {
    const { node, step } = this.located(key);
    return node ? titleOf(node) + (step === null || node.static ? "" : ` at step ${step}`) : key;
  }

  /** Such as "Smoking = yes", or "Load set to 120". */
  findingText(key: string, finding: Finding): string {
    const text = valueText(this.located(key).node as Variable, finding);
    const link = finding.kind === "do" ? " set to " : /^[<>≤≥] /.test(text) ? " " : " = ";
    return this.title(key) + link + text;
  }

  probabilities(answer: Answer | null, node: Variable, key = this.key(node)): number[] | null {
    const marginal = own(answer?.marginals, key);
    const found = node.states.map((state) => own(marginal, state));
    return marginal && !found.includes(undefined) ? (found as number[]) : null;
  }

  /** Enters a finding as the mode says, or retracts a state that is chosen already. */
  enter(node: Variable, value: Value | Range | null, intervenes = this.mode.value === "intervene"): void {
    const kind = intervenes && this.model.value.kind !== "markov" ? "do" : "evidence";
    if (kind === "do" && value !== null && typeof value === "object") {
      this.tell("An intervention sets one value, not a range.", true);
      return;
    }
    const old = this.now.findings.value.get(this.key(node));
    const isAgain = old?.kind === kind && old.value === value && node.states.includes(value as string);
    const isRetracted = value === null || isAgain;
    this.now.set(this.key(node), isRetracted ? null : ({ kind, value } as Finding));
  }

  /** Adds a state to those that a finding allows, or takes it from them. */
  allow(node: Variable, state: string): void {
    const old = weightsOf(node, this.now.findings.value.get(this.key(node))) ?? {};
    const allowed = node.states.filter((each) => Boolean(own(old, each)) !== (each === state));
    const value = Object.fromEntries(node.states.map((each) => [each, Number(allowed.includes(each))]));
    const only = allowed.length ? ({ kind: "evidence", value: allowed[0] } as const) : null;
    this.now.set(this.key(node), allowed.length > 1 ? { kind: "likelihoods", value } : only);
  }

  select(name: string | null): void {
    batch(() => {
      this.selected.value = name;
      if (name !== null) this.tab.value = "variable";
    });
  }

  /** Brings a variable into view, at its step. */
  show(key: string, selects = true): void {
    const { node, step } = this.located(key);
    if (!node) return;
    batch(() => {
      if (step !== null && !node.static) this.step.value = step;
      if (selects) this.select(node.name);
      this.places.show(node.name);
    });
  }

  setPinned(isPinned: boolean): void {
    this.pinned.stop();
    batch(() => {
      this.pinned.answer.value = null;
      this.pinned.findings.value = new Map(this.now.findings.value);
      this.isPinned.value = isPinned;
      if (isPinned) this.tab.value = "compare";
    });
  }

  setSteps(steps: number): void {
    const within = (findings: Findings) =>
      [...findings].filter(([key]) => (this.located(key).step ?? 0) < steps);
    const all = [this.now, ...(this.isPinned.value ? [this.pinned] : [])].map((each) => each.findings.value);
    if (all.some((findings) => within(findings).length < findings.size)) {
      this.tell(`There are findings after step ${steps - 1}. Retract them first.`, true);
      return;
    }
    batch(() => {
      this.steps.value = steps;
      this.step.value = Math.min(this.step.value, steps - 1);
    });
  }

  tell(text: string, isError = false): void {
    this.notice.value = { text, isError };
  }

  /** Takes an edited model. Findings, places and the selection follow a name that was changed. */
  adopt(opened: Opened): void {
    const [olds, news] = [this.model.value.variables, opened.model.variables];
    if (opened.revision === this.revision.value) {
      this.opened.value = { ...opened, model: this.model.value };
      return;
    }
    const isOneEdit = opened.revision === this.revision.value + 1;
    const byName = new Map(news.map((node) => [node.name, node]));
    const inPlace = isOneEdit && olds.length === news.length;
    const heirs = new Map(olds.map((old, at) => [old.name, inPlace ? news[at] : byName.get(old.name)]));
    const follow = (findings: Findings): Findings =>
      new Map(
        [...findings].flatMap(([name, finding]) => {
          const [old, node] = [this.nodes.value.get(name) as Variable, heirs.get(name)];
          const states = isOneEdit && node?.states.length === old.states.length ? node.states : old.states;
          const kept = node && carried(finding, old, node, states);
          return kept ? [[node.name, kept]] : [];
        }),
      );
    const [findings, pinned] = [follow(this.now.findings.value), follow(this.pinned.findings.value)];
    const lost = this.now.findings.value.size - findings.size;
    batch(() => {
      if (lost) this.tell(`The edit retracted ${counted(lost, "finding")}.`);
      this.places.follow(heirs, news);
      this.selected.value = heirs.get(this.selected.value ?? "")?.name ?? null;
      this.now.findings.value = findings;
      this.pinned.findings.value = pinned;
      this.opened.value = opened;
    });
  }

  private known(findings: Findings): Findings {
    return new Map([...findings].filter(([key]) => this.located(key).node));
  }

  private ask(scenario: Scenario): void {
    const about = { revision: this.revision.value, steps: this.steps.value };
    const [findings, numbers] = [scenario.findings.value, JSON.parse(this.numbers.value)];
    untracked(() => scenario.ask(findings, { ...about, numbers }));
  }

  private remember(): void {
    if (this.backend.form === "standing") return;
    const view: View = {
      case: caseOf(this.now.findings.value, this.steps.value),
      page: {
        pinned: this.isPinned.value ? caseOf(this.pinned.findings.value, this.steps.value) : null,
        drafts: [...this.drafts.value],
        selected: this.selected.value,
        mode: this.mode.value,
      },
    };
    // After the new bars, and one at a time, so that an older view cannot overtake a newer one.
    // A notebook keeps the order itself, and its next cell must see the view.
    const pause = new Promise((resolve) => setTimeout(resolve, REMEMBER_MILLISECONDS));
    const earlier = Promise.all(this.backend.form === "served" ? [this.remembering, pause] : []);
    const sent: Promise<unknown> = earlier
      .then(() => (this.remembering === sent ? this.backend.call("remember", view) : null))
      .catch(() => {}); // a server that is gone is reported with the next answer
    this.remembering = sent;
  }
}

export const StoreContext = createContext<Store>(null as never);

export function useStore(): Store {
  return useContext(StoreContext);
}
