import { signal } from "@preact/signals";
import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity, zoomTransform } from "d3-zoom";
import type { Point } from "../backends/messages";
import type { Box } from "../layout/geometry";

/** Below this scale a card's rows cannot be read, and it becomes a tile. */
const LEGIBLE = 0.45;
const PADDING = 28;
/** The floating controls take this much at the top and at the bottom. */
const CONTROLS = 44;
/** The view is reported in steps of this many pixels, so that panning seldom draws anything anew. */
const COARSE = 200;

/** Pan and zoom. It moves the layer itself, and tells the cards only what they must know. */
export class Camera {
  readonly isFar = signal(false);
  /** What is in view, and a margin around it. */
  readonly view = signal<Box>({ x: 0, y: 0, width: 0, height: 0 });
  private readonly behaviour = zoom<HTMLElement, unknown>().scaleExtent([0.02, 2.5]).clickDistance(4);
  private element: HTMLElement = document.createElement("div");
  private isFitted = true;

  /** In a notebook the wheel scrolls the page, unless Ctrl is held. */
  attach(element: HTMLElement, layer: HTMLElement, wheelZooms: boolean, refit: () => void): () => void {
    this.element = element;
    this.behaviour
      .filter((event: MouseEvent) => {
        if (event.type === "wheel") return wheelZooms || event.ctrlKey || event.metaKey;
        return !event.button && !(event.target as Element).closest("input, [data-drags]");
      })
      .on("zoom", ({ transform, sourceEvent }: D3ZoomEvent<HTMLElement, unknown>) => {
        if (sourceEvent) this.isFitted = false;
        layer.style.transform = `translate(${transform.x}px, ${transform.y}px) scale(${transform.k})`;
        this.report();
      });
    select(element).call(this.behaviour).on("dblclick.zoom", null);
    const resizing = new ResizeObserver(() => (this.isFitted ? refit() : this.report()));
    resizing.observe(element);
    return () => resizing.disconnect();
  }

  get scale(): number {
    return zoomTransform(this.element).k;
  }

  /** The point of the drawing that is under the pointer, or in the middle of the view. */
  pointAt(event?: MouseEvent): Point {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    const at: Point = event ? [event.clientX - left, event.clientY - top] : [width / 2, height / 2];
    return zoomTransform(this.element).invert(at);
  }

  zoomBy(factor: number): void {
    this.isFitted = false;
    select(this.element).call(this.behaviour.scaleBy, factor);
  }

  /** Stops it from fitting the drawing anew when the window changes. */
  hold(): void {
    this.isFitted = false;
  }

  fit(bounds: Box): void {
    const { clientWidth, clientHeight } = this.element;
    const across = (clientWidth - 2 * PADDING) / bounds.width;
    const down = (clientHeight - PADDING - 2 * CONTROLS) / bounds.height;
    this.centreOn(bounds, Math.max(0.02, Math.min(1.15, across, down)));
    this.isFitted = true;
  }

  /** Moves only if the box is not all there to be read. */
  reveal(box: Box): void {
    const { clientWidth, clientHeight } = this.element;
    const [x, y] = zoomTransform(this.element).apply([box.x, box.y]);
    const isInside =
      Math.abs(x - clientWidth / 2) + (this.scale * box.width) / 2 < clientWidth / 2 &&
      Math.abs(y - clientHeight / 2) + (this.scale * box.height) / 2 < clientHeight / 2 - CONTROLS;
    if (isInside && this.scale >= 0.6) return;
    this.centreOn(box, this.scale < 0.6 ? 0.9 : this.scale);
    this.isFitted = false;
  }

  private centreOn({ x, y }: Box, scale: number): void {
    const { clientWidth, clientHeight } = this.element;
    const moved = zoomIdentity.translate(clientWidth / 2, clientHeight / 2).scale(scale);
    select(this.element).call(this.behaviour.transform, moved.translate(-x, -y));
  }

  private report(): void {
    const step = 2 ** Math.ceil(Math.log2(COARSE / this.scale));
    const [x, y] = this.pointAt().map((each) => Math.round(each / step) * step);
    const [width, height] = [this.element.clientWidth, this.element.clientHeight].map(
      (size) => (Math.ceil(size / this.scale / step) + 1) * step,
    );
    const old = this.view.peek();
    if (old.x !== x || old.y !== y || old.width !== width || old.height !== height) {
      this.view.value = { x, y, width, height };
    }
    this.isFar.value = this.scale < LEGIBLE;
  }
}
