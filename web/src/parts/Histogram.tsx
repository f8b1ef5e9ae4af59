import { type Figures, own, type Variable } from "../backends/messages";
import { useStore } from "../state/store";
import { percent, quantity } from "../wording";

const TALL = 100;

function valuesOf(figures: Figures | undefined): number[] {
  return figures ? [...figures.edges, ...figures.points.map(([value]) => value)] : [];
}

function densities({ edges, masses }: Figures): number[] {
  return masses.map((mass, at) => mass / (edges[at + 1] - edges[at]));
}

export function spreadOf({ low, high }: Figures): number {
  return low === null || high === null ? 0 : high - low;
}

/** A number's distribution, with the pinned scenario's as an outline on the same axis. */
export function Histogram({ node }: { node: Variable }) {
  const store = useStore();
  const now = own(store.now.answer.value?.numbers, store.key(node));
  const pinned = own(store.before.value?.numbers, store.key(node));
  if (!now) return <div class="histogram" />;
  const text = (value: number | null, figures = now) =>
    value === null ? "unknown" : quantity(node, value, spreadOf(figures));
  const gist = (figures: Figures) => [figures.mean, figures.low, figures.high].map((x) => text(x)).join();
  const before = pinned && gist(pinned) !== gist(now) ? pinned : undefined;

  const values = [...valuesOf(now), ...valuesOf(before)];
  const [low, high] = [Math.min(...values), Math.max(...values)];
  const across = (value: number) => (high > low ? (100 * (value - low)) / (high - low) : 50);
  const tallest = Math.max(...densities(now), ...(before ? densities(before) : []), Number.MIN_VALUE);
  const steps = (figures: Figures) => {
    const tops = densities(figures).map(
      (density, at) => `V${TALL * (1 - density / tallest)}H${across(figures.edges[at + 1])}`,
    );
    return tops.length ? `M${across(figures.edges[0])} ${TALL}${tops.join("")}V${TALL}` : "";
  };
  const spikes = ({ points }: Figures) =>
    points.map(([value, p]) => `M${across(value)} ${TALL}V${TALL * (1 - Math.max(p, 0.1))}`).join("");
  const [first, last] = node.number?.whole ? [Math.ceil(low), Math.floor(high)] : [low, high];
  const beyond = (p: number) => (p >= 0.02 ? ` (${percent(p)} beyond)` : "");
  const isKnown = now.points.length === 1 && !now.edges.length;

  return (
    <div class="histogram live" data-mean={now.mean}>
      <svg viewBox={`0 0 100 ${TALL}`} preserveAspectRatio="none" role="img">
        <title>{`Median ${text(now.median)}; 90% from ${text(now.low)} to ${text(now.high)}`}</title>
        <path class="area" d={steps(now)} />
        <path class="spikes" d={spikes(now)} />
        {before && <path class="before" d={steps(before) + spikes(before)} />}
      </svg>
      <p class="axis">
        {high > low && <span>{quantity(node, first, high - low) + beyond(now.below)}</span>}
        {high > low && <span>{quantity(node, last, high - low) + beyond(now.above)}</span>}
      </p>
      <p class="middle">
        <span>
          {isKnown ? "value" : now.mean === null ? "median" : "mean"} {now.settled ? "" : "≈ "}
          <b>{text(now.mean ?? now.median)}</b>
        </span>
        {before && <span>was {text(now.mean === null ? before.median : before.mean, before)}</span>}
      </p>
    </div>
  );
}
