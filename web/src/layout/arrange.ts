/** Where cards go: at the model's own positions, in layers, or where layers would sprawl, in a grid. */
import { Graph, layout } from "@dagrejs/dagre";
import type { Point, Variable } from "../backends/messages";
import { type Box, boundsOf, boxOf, heightOf, overlap, WIDTH } from "./geometry";
import { type Link, packed } from "./packing";

export type Centres = Map<string, Point>;

const GAP = 26;
/** Beyond this many nodes and arcs, layers would not fit the screen anyway. */
const MOST_LAYERED = 120;
/** Layers read best, so they are kept as long as they fit the screen at this scale. */
const SMALLEST_LAYERS = 0.6;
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
  const [down, across] = directions.map((direction) => layered(nodes, links, direction));
  const best = down && (zoom(across) > 1.2 * zoom(down) ? across : down);
  const fits = best && zoom(best) >= SMALLEST_LAYERS;
  return centresOf(nodes, fits ? best : packed(nodes, links, SCREEN.width / SCREEN.height));
}

function layered(nodes: Variable[], links: Link[], rankdir: "TB" | "LR"): Box[] {
  const graph = new Graph().setGraph({ rankdir, nodesep: GAP, edgesep: 4, ranksep: 46 });
  nodes.forEach((node, at) => {
    graph.setNode(String(at), { width: WIDTH, height: heightOf(node) });
  });
  for (const { source, target } of links) graph.setEdge(String(source), String(target), {});
  layout(graph);
  return nodes.map((node, at) => boxOf(node, [graph.node(String(at)).x, graph.node(String(at)).y]));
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
