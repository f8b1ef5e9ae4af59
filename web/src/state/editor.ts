import { signal } from "@preact/signals";
import { isRefusal } from "../backends/backend";
import type { Action, Draft, Opened, Point } from "../backends/messages";
import type { Store } from "./store";

export type NewKind = "chance" | "number" | "intervals" | "decision" | "utility";

export interface SaveOutcome {
  losses: string[];
  refusal: string | null;
}

/** Sends changes one at a time, each on the revision that the one before it made. */
export class Editor {
  /** The variable whose name waits to be typed. */
  readonly fresh = signal<string | null>(null);
  /** While the dialog for saving is open: what stood in the way. */
  readonly saving = signal<SaveOutcome | null>(null);
  /** How many changes are on their way. */
  readonly waiting = signal(0);
  private queue: Promise<unknown> = Promise.resolve();

  constructor(private readonly store: Store) {}

  /** Gives the builder's message if it refuses. */
  attempt(label: string, ...actions: Action[]): Promise<string | null> {
    return this.send((revision) => this.store.backend.call("edit", { revision, label, actions }));
  }

  /** As `attempt`, for an edit that has no place of its own for a message. */
  async make(label: string, ...actions: Action[]): Promise<boolean> {
    return this.told(await this.attempt(label, ...actions));
  }

  async travel(route: "undo" | "redo"): Promise<void> {
    const label = this.store.opened.value[route];
    if (label && this.told(await this.send((revision) => this.store.backend.call(route, { revision })))) {
      this.store.tell(`${route === "undo" ? "Undone" : "Redone"}: ${label}.`);
    }
  }

  async save(name: string, accepted: string[]): Promise<SaveOutcome> {
    let losses: string[] = [];
    const refusal = await this.send(async (revision) => {
      const saved = await this.store.backend.call("save", { revision, name, accepted });
      losses = saved.losses;
      return saved.opened;
    });
    if (!refusal && !losses.length) this.store.tell(`Saved ${name}.`);
    return { losses, refusal };
  }

  /** At once if nothing stands in the way, and otherwise by the dialog. */
  async quickSave(): Promise<void> {
    const { file, folder } = this.store.opened.value;
    if (folder === null) return;
    await this.queue;
    if (file === null || this.unfinished.length) return this.saveAs();
    const outcome = await this.save(file, []);
    if (outcome.refusal || outcome.losses.length) this.saving.value = outcome;
  }

  saveAs(): void {
    this.saving.value = { losses: [], refusal: null };
  }

  /** The variables that have a draft. */
  get unfinished(): string[] {
    const names = [...this.store.drafts.value.keys()].map((key): string => JSON.parse(key)[0]);
    return [...new Set(names)].filter((name) => this.store.nodes.value.has(name));
  }

  reopen(): void {
    this.send(() => this.store.backend.call("open", {})).then((refusal) => this.told(refusal));
  }

  async add(kind: NewKind, near: Point): Promise<void> {
    const { store } = this;
    await this.queue;
    const stem = kind === "chance" ? "variable" : kind;
    let count = 1;
    while (store.nodes.value.has(`${stem}${count}`)) count++;
    const variable = `${stem}${count}`;
    const adding: Action =
      kind === "intervals" ? ["add_intervals", { variable, cuts: [0] }] : ["add", { variable, kind }];
    if (
      await this.make(`add ${variable}`, adding, store.places.storing([variable, store.places.free(near)]))
    ) {
      store.select(variable);
      this.fresh.value = variable;
    }
  }

  async remove(variable: string): Promise<void> {
    const hasChildren = this.store.model.value.variables.some((v) =>
      v.arcs.some((a) => a.parent === variable),
    );
    if ((await this.make(`remove ${variable}`, ["remove", { variable }])) && hasChildren) {
      this.store.tell(`Removed ${variable}. Its children's rows are averaged over its states.`);
    }
  }

  addArc(parent: string, child: string): Promise<boolean> {
    return this.make(`add the arc from ${parent} to ${child}`, ["add_arc", { parent, child }]);
  }

  removeArc(parent: string, child: string): Promise<boolean> {
    return this.make(`remove the arc from ${parent} to ${child}`, ["remove_arc", { parent, child }]);
  }

  setDraft(key: string, draft: Draft | null): void {
    const drafts = new Map(this.store.drafts.value);
    drafts.delete(key);
    this.store.drafts.value = draft ? drafts.set(key, draft) : drafts;
  }

  private told(refusal: string | null): boolean {
    if (refusal) this.store.tell(refusal, true);
    else if (this.store.notice.value?.isError) this.store.notice.value = null;
    return !refusal;
  }

  private send(request: (revision: number) => Promise<Opened>): Promise<string | null> {
    this.waiting.value++;
    const outcome = this.queue.then(async () => {
      try {
        this.store.adopt(await request(this.store.revision.value));
        return null;
      } catch (error) {
        if (isRefusal(error, "conflict")) this.reopen();
        return (error as Error).message;
      } finally {
        this.waiting.value--;
      }
    });
    this.queue = outcome;
    return outcome;
  }
}
