import { useSignal, useSignalEffect } from "@preact/signals";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { Point, Variable } from "../backends/messages";
import { type Box, boundsOf, holds, overlap } from "../layout/geometry";
import { useStore } from "../state/store";
import { Arcs } from "./Arcs";
import { Card } from "./Card";
import { Controls } from "./Controls";
import { Camera } from "./camera";
import { Tiles } from "./Tiles";
import { TroubleNote } from "./TroubleNote";

const DIRECTIONS = new Map<string, Point>([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);
const NUDGE = 20;

/** The nearest box in a direction. Being off to the side counts double. */
function nearest(boxes: Map<string, Box>, from: Box, [dx, dy]: Point): string | undefined {
  const ahead = [...boxes].map(([name, { x, y }]) => {
    const forward = (x - from.x) * dx + (y - from.y) * dy;
    const aside = Math.abs((x - from.x) * dy - (y - from.y) * dx);
    return { name, distance: forward > 1 ? forward + 2 * aside : Infinity };
  });
  const best = ahead.reduce((a, b) => (b.distance < a.distance ? b : a));
  return best.distance < Infinity ? best.name : undefined;
}

export function Canvas() {
  const store = useStore();
  const { places, editor } = store;
  const camera = useMemo(() => new Camera(), []);
  const viewport = useRef<HTMLDivElement>(null);
  const layer = useRef<HTMLDivElement>(null);
  const newArc = useSignal<{ from: string; to: Point } | null>(null);
  const fit = () => camera.fit(boundsOf(places.boxes.peek().values()));
  const cardAt = (point: Point) => [...places.boxes.value].find(([, box]) => holds(box, point))?.[0];
  const isEditing = store.mode.value === "edit";

  useLayoutEffect(() => {
    const wheelZooms = store.backend.form !== "widget";
    return camera.attach(viewport.current as HTMLElement, layer.current as HTMLElement, wheelZooms, fit);
  }, []);

  useSignalEffect(() => {
    const box = places.boxes.peek().get(places.wanted.value.name ?? "");
    if (box) camera.reveal(box);
    else fit();
  });

  /** A card's heading moves it, and its knob draws an arc. */
  function startDrag(event: PointerEvent) {
    const handle = (event.target as Element).closest<HTMLElement>("[data-drags]");
    const name = handle?.closest<HTMLElement>("[data-name]")?.dataset.name;
    if (!handle || name === undefined || event.button) return;
    const isArc = handle.dataset.drags === "arc";
    if (!isArc && !places.isWhole) return;
    const [start, box] = [camera.pointAt(event), places.boxes.value.get(name) as Box];
    let hasMoved = false;
    handle.setPointerCapture(event.pointerId);
    handle.onpointermove = (move) => {
      const [x, y] = camera.pointAt(move);
      hasMoved ||= Math.hypot(x - start[0], y - start[1]) * camera.scale > 4;
      if (isArc) newArc.value = { from: name, to: [x, y] };
      else if (hasMoved) places.move(name, [box.x + x - start[0], box.y + y - start[1]]);
    };
    handle.onlostpointercapture = () => {
      const child = newArc.value && cardAt(newArc.value.to);
      handle.onpointermove = newArc.value = null;
      if (hasMoved) camera.hold();
      if (isArc && child && child !== name) editor.addArc(name, child);
      else if (!isArc && hasMoved && isEditing) editor.make(`move ${name}`, places.storing());
    };
  }

  function onKeyDown(event: KeyboardEvent) {
    if ((event.target as Element).matches("input") || event.ctrlKey || event.metaKey || event.altKey) return;
    const boxes = places.boxes.value;
    const node = store.nodes.value.get(store.selected.value ?? "");
    const box = node && boxes.get(node.name);
    const direction = DIRECTIONS.get(event.key);
    if (direction && box && event.shiftKey && places.isWhole) {
      places.move(node.name, [box.x + NUDGE * direction[0], box.y + NUDGE * direction[1]]);
      if (isEditing) editor.make(`move ${node.name}`, places.storing());
    } else if (direction && boxes.size) {
      const name = box ? (nearest(boxes, box, direction) ?? node.name) : [...boxes.keys()][0];
      viewport.current?.focus();
      store.select(name);
      camera.reveal(boxes.get(name) as Box);
    } else if (node && /^[1-9]$/.test(event.key) && Number(event.key) <= node.states.length) {
      if (!node.number?.formula) store.enter(node, node.states[Number(event.key) - 1]);
    } else if (node && (event.key === "Delete" || event.key === "Backspace")) {
      viewport.current?.focus();
      if (isEditing) editor.remove(node.name);
      else store.enter(node, null);
    } else if (event.key === "+" || event.key === "=") camera.zoomBy(1.3);
    else if (event.key === "-") camera.zoomBy(1 / 1.3);
    else if (event.key === "0") fit();
    else if (event.key === "Escape") store.select(null);
    else return;
    event.preventDefault();
  }

  function onClick(event: MouseEvent) {
    if ((event.target as Element).closest(".card, button, .trouble")) return;
    const name = cardAt(camera.pointAt(event));
    if (name === undefined) store.select(null);
    else store.show(store.key(store.nodes.value.get(name) as Variable));
  }

  function onDoubleClick(event: MouseEvent) {
    if (isEditing && places.isWhole && event.target === viewport.current) {
      camera.hold();
      editor.add("chance", camera.pointAt(event));
    }
  }

  return (
    <section class="canvas" aria-label="Network">
      <div
        ref={viewport}
        class="viewport"
        role="application"
        aria-label="The drawing. Arrow keys choose a variable, digits enter one of its states, Delete retracts."
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it takes the keys that its label names
        tabIndex={0}
        onKeyDown={onKeyDown}
        onPointerDown={startDrag}
        onClick={onClick}
        onDblClick={onDoubleClick}
      >
        <div ref={layer} class="layer">
          <Arcs newArc={newArc} camera={camera} />
          <Cards camera={camera} />
        </div>
      </div>
      <Controls camera={camera} fit={fit} />
    </section>
  );
}

/** Only the cards in view exist, so that a thousand variables cost no more than fifty. */
function Cards({ camera }: { camera: Camera }) {
  const store = useStore();
  const shown = [...store.places.boxes.value].filter(([, box]) => overlap(box, camera.view.value));
  if (camera.isFar.value) return <Tiles shown={shown} />;
  return (
    <>
      {shown.map(([name, { x, y, height }]) => (
        <Card key={name} node={store.nodes.value.get(name) as Variable} x={x} y={y} height={height} />
      ))}
      <TroubleNote />
    </>
  );
}
