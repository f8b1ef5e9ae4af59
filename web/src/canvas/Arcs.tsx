import { type ReadonlySignal, useComputed } from "@preact/signals";
import type { Point } from "../backends/messages";
import { type Box, type Line, lineBetween } from "../layout/geometry";
import { Icon } from "../parts/Icon";
import { LARGE } from "../state/places";
import { useStore } from "../state/store";
import type { Camera } from "./camera";

interface Drawn extends Line {
  parent: string;
  child: string;
  lag: number;
  undecided: boolean;
}

interface Props {
  newArc: ReadonlySignal<{ from: string; to: Point } | null>;
  camera: Camera;
}

/** Arcs that look alike share one path, since there may be thousands. */
function Lines({ lines, kind, hasHeads }: { lines: Line[]; kind: string; hasHeads: boolean }) {
  return (
    <g class={kind}>
      <path class="stroke" d={lines.map((line) => line.stroke).join("")} />
      {hasHeads && <path class="head" d={lines.map((line) => line.head).join("")} />}
    </g>
  );
}

export function Arcs({ newArc, camera }: Props) {
  const store = useStore();
  const arcs = useComputed(() => {
    const boxes = store.places.boxes.value;
    const obstacles = boxes.size > LARGE ? [] : [...boxes.values()];
    return [...boxes].flatMap(([child, to]) =>
      (store.nodes.value.get(child)?.arcs ?? []).flatMap(({ parent, lag, undecided }): Drawn[] => {
        const from = boxes.get(parent);
        return from
          ? [
              {
                parent,
                child,
                lag,
                undecided,
                ...lineBetween(from, to, obstacles, lag > 0 || boxes.size > LARGE),
              },
            ]
          : [];
      }),
    );
  }).value;
  // As text, so that a finding which cuts nothing draws nothing anew.
  const cutNames = useComputed(() => {
    const findings = store.now.findings.value;
    const cut = store.model.value.variables.filter((node) => findings.get(store.key(node))?.kind === "do");
    return JSON.stringify(cut.map((node) => node.name));
  });
  const cut = new Set<string>(JSON.parse(cutNames.value));
  const selected = store.selected.value;
  const isNear = (arc: Drawn) => arc.parent === selected || arc.child === selected;
  const kindOf = (arc: Drawn) =>
    cut.has(arc.child)
      ? "cut"
      : `${isNear(arc) ? "near" : "plain"}${arc.lag ? " lagged" : arc.undecided ? " undecided" : ""}`;
  const kinds = [...new Set(arcs.map(kindOf))].sort().reverse();
  const hasHeads = store.model.value.kind !== "markov";
  const drawing = newArc.value;
  const pointer = drawing && { x: drawing.to[0], y: drawing.to[1], width: 0, height: 0 };
  const from = drawing && (store.places.boxes.value.get(drawing.from) as Box);

  const labels = new Map<string, { middle: Point; lags: number[] }>();
  for (const { stroke, middle, lag } of arcs.filter((arc) => arc.lag)) {
    labels.set(stroke, { middle, lags: [...(labels.get(stroke)?.lags ?? []), lag] });
  }

  return (
    <>
      <svg class={camera.isFar.value ? "arcs far" : "arcs"} aria-hidden="true">
        {kinds.map((kind) => (
          <Lines key={kind} kind={kind} hasHeads={hasHeads} lines={arcs.filter((a) => kindOf(a) === kind)} />
        ))}
        {from && pointer && <Lines kind="near" hasHeads lines={[lineBetween(from, pointer, [])]} />}
        {[...labels].map(([stroke, { middle, lags }]) => (
          <text key={stroke} x={middle[0]} y={middle[1]}>
            {lags.map((lag) => `t−${lag}`).join(", ")}
          </text>
        ))}
      </svg>
      {store.mode.value === "edit" &&
        arcs.filter(isNear).map(({ parent, child, middle }) => (
          <button
            key={JSON.stringify([parent, child])}
            type="button"
            class="arc-remover"
            tabIndex={-1}
            style={{ left: `${middle[0]}px`, top: `${middle[1]}px` }}
            title={`Remove the arc from ${parent} to ${child}`}
            onClick={() => store.editor.removeArc(parent, child)}
          >
            <Icon name="close" />
          </button>
        ))}
    </>
  );
}
