/** The sizes of cards, which styles/cards.css must match, and the lines between them. */
import type { Point, Variable } from "../backends/messages";

export const WIDTH = 184;
export const HEAD = 28;
export const ROW = 20;
export const MOST_ROWS = 8;
const HISTOGRAM = 76;
const FIELD = 28;
const MARGIN = 6;
const ARROW = 10;
const BENDS = [0, 40, -40, 90, -90, 150, -150, 220, -220];

/** Around its centre. */
export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

export function isHistogram(node: Variable): boolean {
  return node.number !== null && (node.number.formula || node.states.length > MOST_ROWS);
}

export function heightOf(node: Variable): number {
  if (node.kind === "utility") return HEAD + 36;
  const body = isHistogram(node) ? HISTOGRAM : ROW * Math.min(node.states.length, MOST_ROWS);
  return HEAD + body + (node.number ? FIELD : 0) + MARGIN;
}

export function boxOf(node: Variable, [x, y]: Point): Box {
  return { x, y, width: WIDTH, height: heightOf(node) };
}

export function overlap(a: Box, b: Box, gap = 0): boolean {
  return (
    Math.abs(a.x - b.x) < (a.width + b.width) / 2 + gap &&
    Math.abs(a.y - b.y) < (a.height + b.height) / 2 + gap
  );
}

export function holds(box: Box, [x, y]: Point, gap = 0): boolean {
  return Math.abs(box.x - x) < box.width / 2 + gap && Math.abs(box.y - y) < box.height / 2 + gap;
}

export function boundsOf(boxes: Iterable<Box>): Box {
  let [left, top, right, bottom] = [Infinity, Infinity, -Infinity, -Infinity];
  for (const { x, y, width, height } of boxes) {
    left = Math.min(left, x - width / 2);
    right = Math.max(right, x + width / 2);
    top = Math.min(top, y - height / 2);
    bottom = Math.max(bottom, y + height / 2);
  }
  if (left > right) return { x: 0, y: 0, width: 1, height: 1 };
  return { x: (left + right) / 2, y: (top + bottom) / 2, width: right - left, height: bottom - top };
}

/** A quadratic curve, as SVG paths. */
export interface Line {
  stroke: string;
  head: string;
  middle: Point;
}

/** Where the way from a box's centre towards a point leaves the box. */
function exit(box: Box, [x, y]: Point, gap: number): Point {
  const [dx, dy] = [x - box.x, y - box.y];
  const share = Math.min((box.width / 2 + gap) / Math.abs(dx), (box.height / 2 + gap) / Math.abs(dy), 1);
  return [box.x + share * dx, box.y + share * dy];
}

function along([start, control, end]: Point[], t: number): Point {
  const at = (n: number) => (1 - t) ** 2 * start[n] + 2 * t * (1 - t) * control[n] + t ** 2 * end[n];
  return [at(0), at(1)];
}

function line(curve: Point[]): Line {
  const [start, control, tip] = curve;
  const before = along(curve, 0.95);
  const angle = Math.atan2(tip[1] - before[1], tip[0] - before[0]);
  const back = (turn: number, length: number) =>
    [tip[0] - length * Math.cos(angle + turn), tip[1] - length * Math.sin(angle + turn)] as Point;
  return {
    stroke: `M${start}Q${control} ${back(0, 2)}`,
    head: `M${tip}L${back(0.38, ARROW)}L${back(-0.38, ARROW)}Z`,
    middle: along(curve, 0.5),
  };
}

/** Straight if nothing is in the way, and otherwise with the least bend that clears most `obstacles`. */
export function lineBetween(from: Box, to: Box, obstacles: Box[], isBent = false): Line {
  if (from === to) {
    const [x, y] = [from.x + from.width / 2 + 2, from.y];
    return {
      ...line([
        [x, y - 20],
        [x + 70, y],
        [x, y + 20],
      ]),
      middle: [x + 54, y],
    };
  }
  const length = Math.hypot(to.x - from.x, to.y - from.y) || 1;
  const near = obstacles.filter(
    (box) => box !== from && box !== to && overlap(box, boundsOf([from, to]), 130),
  );
  let best = { cost: Infinity, curve: [] as Point[] };
  for (const bend of BENDS.slice(Number(isBent))) {
    const control: Point = [
      (from.x + to.x) / 2 - (bend * (to.y - from.y)) / length,
      (from.y + to.y) / 2 + (bend * (to.x - from.x)) / length,
    ];
    const [start, tip] = bend
      ? [control, control]
      : ([[to.x, to.y] as Point, [from.x, from.y] as Point] as const);
    const ends = [exit(from, start, 0), exit(to, tip, 3)];
    const middle: Point = [(ends[0][0] + ends[1][0]) / 2, (ends[0][1] + ends[1][1]) / 2];
    const curve = [ends[0], bend ? control : middle, ends[1]];
    const points = near.length ? Array.from({ length: 24 }, (_, n) => along(curve, (n + 0.5) / 24)) : [];
    const hits = near.filter((box) => points.some((point) => holds(box, point, 6))).length;
    // A straight arc behind a card would seem to start from it, and a long detour is hard to follow.
    const cost = hits + (hits ? Math.abs(bend || 60) / 150 : 0);
    if (cost < best.cost) best = { cost, curve };
    if (!hits) break;
  }
  return line(best.curve);
}
