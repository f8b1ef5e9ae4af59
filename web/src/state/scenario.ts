import { batch, signal } from "@preact/signals";
import { type Backend, isRefusal } from "../backends/backend";
import type { Answer, Query } from "../backends/messages";
import { smallestClash } from "./conflict";
import { caseOf, type Finding, type Findings } from "./findings";

const PATIENCE_MILLISECONDS = 400;

export interface Trouble {
  message: string;
  /** The findings to blame, the newest last. */
  culprits: string[];
  isImpossible: boolean;
}

/** Some findings, and the answer to them. The last answer stays while a newer one is awaited or refused. */
export class Scenario {
  readonly findings = signal<Findings>(new Map());
  readonly answer = signal<Answer | null>(null);
  readonly trouble = signal<Trouble | null>(null);
  readonly busy = signal(false);
  /** Whether the answer takes long enough to be missed. */
  readonly isLate = signal(false);
  private timer = 0;
  private answered: Findings | null = null;
  private running = new AbortController();

  constructor(
    private readonly backend: Backend,
    private readonly onConflict: () => void,
  ) {}

  set(key: string, finding: Finding | null): void {
    const findings = new Map(this.findings.value);
    findings.delete(key);
    this.findings.value = finding ? findings.set(key, finding) : findings;
  }

  /** Gives up waiting, and goes back to the findings that were last answered. */
  cancel(): void {
    this.stop();
    this.trouble.value = { message: "The question was cancelled.", culprits: [], isImpossible: false };
    if (this.answered) this.findings.value = this.answered;
  }

  stop(): void {
    this.running.abort();
    this.rest();
  }

  async ask(findings: Findings, about: Pick<Query, "revision" | "steps" | "numbers">): Promise<void> {
    this.running.abort();
    this.running = new AbortController();
    const { signal } = this.running;
    const query = (some: Iterable<[string, Finding]>, rest: Partial<Query> = {}) =>
      this.backend.call("query", { ...caseOf(some, about.steps), ...about, ...rest }, signal);

    this.busy.value = true;
    clearTimeout(this.timer);
    this.timer = setTimeout(() => {
      this.isLate.value = true;
    }, PATIENCE_MILLISECONDS);
    let answer = this.answer.peek();
    let trouble: Trouble | null = null;
    try {
      answer = await query(findings);
    } catch (error) {
      if (signal.aborted) return;
      if (isRefusal(error, "conflict")) return this.onConflict();
      const isImpossible = isRefusal(error, "impossible");
      const cause = isImpossible ? "impossible" : "invalid";
      const fails = (some: [string, Finding][]) =>
        query(some, { targets: [], numbers: [] }).then(
          () => false,
          (other) => isRefusal(other, cause) && (isImpossible || other.message === (error as Error).message),
        );
      // Interventions can make findings possible, so they stay in force while the culprits are sought.
      const all = [...findings];
      const kept = all.filter(([, finding]) => isImpossible && finding.kind === "do");
      const suspects = all.filter((each) => !kept.includes(each));
      const isOwn = isRefusal(error, cause) && !(await fails(kept));
      const clash = isOwn ? await smallestClash(suspects, (some) => fails([...kept, ...some])) : [];
      const needsKept = kept.length > 0 && isOwn && !(await fails(clash));
      const causes = needsKept ? await smallestClash(kept, (some) => fails([...some, ...clash])) : [];
      const culprits = all.filter((each) => clash.includes(each) || causes.includes(each));
      trouble = { message: (error as Error).message, culprits: culprits.map(([key]) => key), isImpossible };
    }
    if (signal.aborted) return;
    if (!trouble) this.answered = findings;
    batch(() => {
      this.answer.value = answer;
      this.trouble.value = trouble;
      this.rest();
    });
  }

  private rest(): void {
    clearTimeout(this.timer);
    this.busy.value = false;
    this.isLate.value = false;
  }
}
