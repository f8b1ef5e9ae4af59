import { computed, type ReadonlySignal, signal } from "@preact/signals";
import type { Action, Point, Variable } from "../backends/messages";
import { arranged, automatic, type Centres } from "../layout/arrange";
import { boxOf, overlap, WIDTH } from "../layout/geometry";

/** From this many variables on, a search shows a variable among its neighbours, not in the whole drawing. */
export const LARGE = 150;
const MOST_NEARBY = 14;
const GAP = 40;

/** Where each card is. Stored positions may suit smaller boxes than cards, so they are stretched. */
export class Places {
  private readonly whole;
  private readonly stretch: Point;
  /** Where each card was before it had a stored position. */
  private readonly unstored: Centres;
  /** The variable whose neighbours alone are shown, if any. */
  readonly centre = signal<string | null>(null);
  /** What the canvas is asked to bring into view: a card, or with no name all of them. */
  readonly wanted = signal<{ name?: string }>({});

  private readonly nearby = computed(() => {
    const [centre, nodes] = [this.centre.value, this.nodes.value];
    return centre !== null && nodes.has(centre) ? automatic(neighbourhood(nodes, centre)) : null;
  });

  readonly centres = computed(() => this.nearby.value ?? this.whole.value);

  readonly boxes = computed(() => {
    const placed = [...this.nodes.value.values()].flatMap((node) => {
      const centre = this.centres.value.get(node.name);
      return centre ? [[node.name, boxOf(node, centre)] as const] : [];
    });
    return new Map(placed);
  });

  constructor(private readonly nodes: ReadonlySignal<Map<string, Variable>>) {
    const { centres, stretch } = arranged([...nodes.value.values()]);
    this.whole = signal(centres);
    this.stretch = stretch;
    this.unstored = new Map(centres);
  }

  get isWhole(): boolean {
    return this.nearby.value === null;
  }

  focusOn(name: string | null): void {
    const old = this.centre.value;
    this.centre.value = name;
    this.wanted.value = name === null && old !== null && this.nodes.value.size > LARGE ? { name: old } : {};
  }

  show(name: string): void {
    if (this.isWhole && this.nodes.value.size <= LARGE) this.wanted.value = { name };
    else this.focusOn(name);
  }

  move(name: string, centre: Point): void {
    this.whole.value = new Map(this.whole.value).set(name, centre);
  }

  tidy(): void {
    this.centre.value = null;
    this.whole.value = automatic([...this.nodes.value.values()]);
    this.wanted.value = {};
  }

  /** Where a new card covers no other: at the point, beside it, or else further down. */
  free([x, y]: Point): Point {
    const boxes = [...this.nodes.value.values()].map((v) => boxOf(v, this.whole.value.get(v.name) as Point));
    const isFree = (across: number, down: number) =>
      !boxes.some((other) => overlap({ x: across, y: down, width: WIDTH, height: 130 }, other, GAP));
    const columns = [0, 1, -1].map((column) => x + column * (WIDTH + GAP + 10));
    for (let down = y; ; down += 20) {
      const across = columns.find((each) => isFree(each, down));
      if (across !== undefined) return [across, down];
    }
  }

  /** The edit that stores every place which the model does not have yet. */
  storing(...added: [string, Point][]): Action {
    const moved = [...this.nodes.value.values()].flatMap(({ name, position }) => {
      const centre = this.whole.value.get(name) as Point;
      const isStored = position && this.stretched(position).every((x, at) => Math.abs(x - centre[at]) < 2);
      return isStored ? [] : [[name, centre] as [string, Point]];
    });
    const shrunk = [...moved, ...added].map(([name, at]) => [name, at.map((x, n) => x / this.stretch[n])]);
    return ["move", { positions: Object.fromEntries(shrunk) }];
  }

  /** For an edited model. `heirs` has what became of each of the present nodes. */
  follow(heirs: Map<string, Variable | undefined>, news: Variable[]): void {
    const olds = new Map([...this.nodes.value.values()].map((old) => [heirs.get(old.name), old]));
    const centres = news.map((node): [string, Point] => {
      const old = olds.get(node);
      if (old && old.name !== node.name && !node.position) {
        this.unstored.set(node.name, this.whole.value.get(old.name) as Point);
      }
      if (old && String(old.position) === String(node.position)) {
        return [node.name, this.whole.value.get(old.name) as Point];
      }
      const centre = node.position ? this.stretched(node.position) : this.unstored.get(node.name);
      return [node.name, centre ?? this.free([0, 0])];
    });
    this.whole.value = new Map(centres);
    this.centre.value = heirs.get(this.centre.value ?? "")?.name ?? null;
  }

  private stretched([x, y]: Point): Point {
    return [x * this.stretch[0], y * this.stretch[1]];
  }
}

/** A variable, all its parents and children, and then their neighbours while there is room. */
function neighbourhood(nodes: Map<string, Variable>, centre: string): Variable[] {
  const all = [...nodes.values()];
  const neighbours = (name: string) => [
    ...(nodes.get(name)?.arcs.map((arc) => arc.parent) ?? []),
    ...all.filter((node) => node.arcs.some((arc) => arc.parent === name)).map((node) => node.name),
  ];
  const shown = new Set([centre, ...neighbours(centre)]);
  for (const name of [...shown].slice(0, MOST_NEARBY).flatMap(neighbours)) {
    if (shown.size < MOST_NEARBY) shown.add(name);
  }
  return all.filter((node) => shown.has(node.name));
}
