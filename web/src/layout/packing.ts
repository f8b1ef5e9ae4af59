/** Cards in a grid that fills the screen, with neighbours near each other and parents mostly above. */
import { forceLink, forceManyBody, forceSimulation, forceX, forceY } from "d3-force";
import type { Variable } from "../backends/messages";
import { type Box, boxOf, heightOf, WIDTH } from "./geometry";

export type Link = { source: number; target: number };
type Cell = { column: number; row: number };

const [GAP_ACROSS, GAP_DOWN] = [46, 38];
/** Cells for each card. A few empty ones let clusters keep apart. */
const ROOM = 1.08;
const MOST_SWAPS = 300_000;

export function packed(nodes: Variable[], links: Link[], aspect: number): Box[] {
  const heights = nodes.map(heightOf).sort((a, b) => a - b);
  const rowPitch = heights[Math.floor(0.8 * heights.length)] + GAP_DOWN; // a row is as tall as its tallest
  const columns = Math.ceil(Math.sqrt((nodes.length * aspect * rowPitch) / (WIDTH + GAP_ACROSS)));
  const rows = Math.ceil((ROOM * nodes.length) / columns);

  // Forces find the large shape. Equal shares of it from left to right make the columns.
  const points = spread(nodes.length, links);
  const cells: Cell[] = [];
  const fromLeft = [...nodes.keys()].sort((a, b) => points[a].x - points[b].x);
  for (let column = 0; column < columns; column++) {
    const stack = fromLeft
      .slice(column * rows, (column + 1) * rows)
      .sort((a, b) => points[a].y - points[b].y);
    stack.forEach((at, row) => {
      cells[at] = { column, row };
    });
  }
  untangle(cells, links, columns, rows);

  const rowHeights = new Array<number>(rows).fill(0);
  nodes.forEach((node, at) => {
    rowHeights[cells[at].row] = Math.max(rowHeights[cells[at].row], heightOf(node));
  });
  return nodes.map((node, at) => {
    const { column, row } = cells[at];
    const top = rowHeights.slice(0, row).reduce((sum, height) => sum + height + GAP_DOWN, 0);
    return boxOf(node, [column * (WIDTH + GAP_ACROSS), top + heightOf(node) / 2]);
  });
}

function spread(count: number, links: Link[]): { x: number; y: number }[] {
  const points = Array.from({ length: count }, () => ({}) as { x: number; y: number });
  forceSimulation(points)
    .alphaDecay(0.03)
    .force("links", forceLink(links.map((link) => ({ ...link }))))
    .force("apart", forceManyBody().strength(-90).theta(1.5))
    .force("x", forceX().strength(0.02))
    .force("y", forceY().strength(0.02))
    .stop()
    .tick(100);
  return points;
}

/** About how many cards an arc passes, and a little for pointing upwards. */
function awkwardness(from: Cell, to: Cell): number {
  const [across, down] = [Math.abs(to.column - from.column), to.row - from.row];
  const passed = Math.max(across, Math.abs(down)) - 1;
  return 2 * passed + 0.4 * (across + Math.abs(down)) + (down < 0 ? 1 : down === 0 ? 0.4 : 0);
}

/** Simulated annealing over swaps of nearby cells, seeded so that a model always looks the same. */
function untangle(cells: Cell[], links: Link[], columns: number, rows: number): void {
  const own = cells.map((): Link[] => []);
  for (const link of links) for (const end of [link.source, link.target]) own[end].push(link);
  const holders = new Int32Array(columns * rows).fill(-1);
  cells.forEach(({ column, row }, at) => {
    holders[row * columns + column] = at;
  });
  const cost = (at: number) =>
    at < 0
      ? 0
      : own[at].reduce((sum, { source, target }) => sum + awkwardness(cells[source], cells[target]), 0);
  const put = (at: number, cell: Cell) => {
    holders[cell.row * columns + cell.column] = at;
    if (at >= 0) cells[at] = cell;
  };
  let seed = 1;
  const random = () => {
    seed = (seed * 48271) % 2147483647;
    return seed / 2147483647;
  };

  const swaps = Math.min(MOST_SWAPS, 1500 * cells.length);
  for (let swap = 0; swap < swaps; swap++) {
    const one = Math.floor(random() * cells.length);
    const from = cells[one];
    const to = {
      column: from.column + Math.floor(5 * random()) - 2,
      row: from.row + Math.floor(5 * random()) - 2,
    };
    if (to.column < 0 || to.column >= columns || to.row < 0 || to.row >= rows) continue;
    const other = holders[to.row * columns + to.column];
    const before = cost(one) + cost(other);
    put(one, to);
    put(other, from);
    if (cost(one) + cost(other) - before > -4 * (1 - swap / swaps) ** 2 * Math.log(random())) {
      put(other, to);
      put(one, from);
    }
  }
}
