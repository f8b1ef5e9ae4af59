/** Where cards go: at the model's own positions, in layers, or where layers would sprawl, packed by forces. */
import { Graph, layout } from "@dagrejs/dagre";
import { forceCollide, forceLink, forceManyBody, forceSimulation, forceX, forceY } from "d3-force";
import type { Point, Variable } from "../backends/messages";
import { type Box, boundsOf, boxOf, heightOf, overlap, WIDTH } from "./geometry";

export type Centres = Map<string, Point>;

const GAP = 26;
/** The layered layout takes seconds beyond this many nodes and arcs. */
const MOST_LAYERED = 320;
/** Layers read best, so they are kept unless they must be shown this much smaller. */
const LAYERS_BONUS = 1.35;
const SCREEN = { width: 1050, height: 760 };
const STRETCHES = [1, 1.25, 1.5, 1.75, 2, 2.5, 3, 4];

export function arranged(nodes: Variable[]): { centres: Centres; stretch: Point } {
  const placed = nodes.filter((node) => node.position);
  const distinct = new Set(placed.map((node) => String(node.position)));
  if (2 * distinct.size <= nodes.length) return { centres: automatic(nodes), stretch: [1, 1] };

  const stretched = ([sx, sy]: Point) =>
    placed.map((node) => boxOf(node, [sx * (node.position as Point)[0], sy * (node.position as Point)[1]]));
  const stretches = STRETCHES.flatMap((sx) => STRETCHES.map((sy): Point => [sx, sy]))
    .filter(([sx, sy]) => sx <= 2 * sy && sy <= 2 * sx)
    .sort(([a, b], [c, d]) => a * b - c * d);
  const isRoomy = (stretch: Point) => crowded(stretched(stretch)) <= placed.length / 10;
  const stretch = stretches.find(isRoomy) ?? stretches[stretches.length - 1];
  const boxes = stretched(stretch);
  const { x, y, width, height } = boundsOf(boxes);
  const rest = nodes.filter((node) => !node.position);
  const columns = Math.max(1, Math.floor(width / (WIDTH + GAP)));
  rest.forEach((node, at) => {
    const left = x - width / 2 + WIDTH / 2;
    boxes.push(boxOf(node, [left + (at % columns) * (WIDTH + GAP), y + height / 2 + heightOf(node)]));
  });
  return { centres: centresOf([...placed, ...rest], pushedApart(boxes, 8)), stretch };
}

export function automatic(nodes: Variable[]): Centres {
  const positions = new Map(nodes.map((node, at) => [node.name, at]));
  const links = nodes.flatMap((node, target) =>
    node.arcs.flatMap(({ parent }) => {
      const source = positions.get(parent);
      return source === undefined || source === target ? [] : [{ source, target }];
    }),
  );
  const zoom = (boxes: Box[]) => {
    const { width, height } = boundsOf(boxes);
    return Math.min(1, SCREEN.width / width, SCREEN.height / height);
  };
  const directions = nodes.length + links.length <= MOST_LAYERED ? (["TB", "LR"] as const) : [];
  const choices = directions.map((direction) => {
    const boxes = layered(nodes, links, direction);
    return { boxes, merit: zoom(boxes) * LAYERS_BONUS * (direction === "TB" ? 1.1 : 1) };
  });
  if (!choices.some(({ merit }) => merit >= 1)) {
    const boxes = packed(nodes, links);
    choices.push({ boxes, merit: zoom(boxes) });
  }
  return centresOf(nodes, choices.reduce((best, each) => (each.merit > best.merit ? each : best)).boxes);
}

type Link = { source: number; target: number };

function layered(nodes: Variable[], links: Link[], rankdir: "TB" | "LR"): Box[] {
  const graph = new Graph().setGraph({ rankdir, nodesep: GAP, edgesep: 8, ranksep: 52 });
  nodes.forEach((node, at) => {
    graph.setNode(String(at), { width: WIDTH, height: heightOf(node) });
  });
  for (const { source, target } of links) graph.setEdge(String(source), String(target), {});
  layout(graph);
  return nodes.map((node, at) => boxOf(node, [graph.node(String(at)).x, graph.node(String(at)).y]));
}

/** Neighbours attract, parents rise above their children, and the cards then settle into columns. */
function packed(nodes: Variable[], links: Link[]): Box[] {
  const points = nodes.map(() => ({}) as { x: number; y: number; vy: number });
  const downwards = (alpha: number) => {
    for (const { source, target } of links) {
      const push = 0.1 * alpha * Math.max(0, points[source].y + 40 - points[target].y);
      points[source].vy -= push;
      points[target].vy += push;
    }
  };
  const simulation = forceSimulation(points)
    .alphaDecay(0.02)
    .force("links", forceLink(links.map((link) => ({ ...link }))).distance(30))
    .force("spread", forceManyBody().strength(-90).theta(1.2))
    .force("x", forceX().strength(0.02))
    .force("y", forceY().strength(0.02))
    .force("downwards", downwards)
    .stop()
    .tick(nodes.length > 400 ? 120 : 240);
  simulation.force("room", forceCollide(12)).tick(10);

  // Equal shares of the cards, from left to right, make the columns.
  const pitch = WIDTH + 2 * GAP;
  const total = nodes.reduce((sum, node) => sum + heightOf(node) + GAP, 0);
  const columns = Math.max(1, Math.round(Math.sqrt(((total / pitch) * SCREEN.width) / SCREEN.height)));
  const stacks = Array.from({ length: columns }, (): number[] => []);
  let filled = 0;
  for (const at of [...nodes.keys()].sort((a, b) => points[a].x - points[b].x)) {
    stacks[Math.floor((filled / total) * columns)].push(at);
    filled += heightOf(nodes[at]) + GAP;
  }
  const boxes: Box[] = [];
  stacks.forEach((stack, column) => {
    let top = 0;
    for (const at of stack.sort((a, b) => points[a].y - points[b].y)) {
      boxes[at] = boxOf(nodes[at], [column * pitch, top + heightOf(nodes[at]) / 2]);
      top += heightOf(nodes[at]) + GAP + 8;
    }
  });
  return boxes;
}

function crowded(boxes: Box[]): number {
  return boxes.filter((box, at) => boxes.some((other, before) => before < at && overlap(box, other, 16)))
    .length;
}

/** Each box moves down until it is clear of those above it. */
function pushedApart(boxes: Box[], gap: number): Box[] {
  const done: Box[] = [];
  for (const box of [...boxes].sort((a, b) => a.y - b.y)) {
    const hindrance = () => done.find((other) => overlap(box, other, gap));
    for (let other = hindrance(); other; other = hindrance()) {
      box.y = other.y + (other.height + box.height) / 2 + GAP;
    }
    done.push(box);
  }
  return boxes;
}

function centresOf(nodes: Variable[], boxes: Box[]): Centres {
  return new Map(nodes.map((node, at) => [node.name, [boxes[at].x, boxes[at].y]]));
}
