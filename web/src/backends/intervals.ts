/** The numbers behind an interval variable's states, for the file that stands alone. */
import { Refusal } from "./backend";
import type { Figures, Range, Value } from "./messages";

export interface IntervalsContent {
  edges: (number | null)[];
  right_closed: boolean;
  open_ends: "neither" | "low" | "high" | "both";
  /** The step between possible values, or 0. */
  unit: number;
  quantiles: number[][] | null;
  means: number[] | null;
}

const BARS = 30;
const SLICES = 256;

/** Dates are seconds since 1970. */
function numberOf(value: Value): number {
  if (typeof value === "number") return value;
  const text = value.trim().replace(" ", "T");
  const seconds = Date.parse(/T[\d:.]+$/.test(text) ? `${text}Z` : text) / 1000;
  if (/^\d{4}-\d\d-\d\d/.test(text) && Number.isFinite(seconds)) return seconds;
  throw new Refusal("invalid", `"${value}" is no number, date or state`);
}

function interpolated(x: number, xs: number[], ys: number[]): number {
  const next = xs.findIndex((each) => each > x);
  if (next <= 0) return ys[next < 0 ? ys.length - 1 : 0];
  return ys[next - 1] + ((ys[next] - ys[next - 1]) * (x - xs[next - 1])) / (xs[next] - xs[next - 1]);
}

export class Intervals {
  private readonly edges: number[];
  private readonly cuts: number[];

  constructor(private readonly content: IntervalsContent) {
    this.edges = content.edges.map((edge, at) => edge ?? (at ? Infinity : -Infinity));
    this.cuts = this.edges.slice(1, -1);
  }

  position(value: Value): number {
    const [x, { open_ends }] = [numberOf(value), this.content];
    const [low, high] = [this.edges[0], this.edges[this.cuts.length + 1]];
    if (open_ends !== "both" && ((x < low && open_ends !== "low") || (x > high && open_ends !== "high"))) {
      throw new Refusal("invalid", `the value ${value} is outside the declared range of ${low} to ${high}`);
    }
    return this.home(x);
  }

  /** The share of each interval that is within a range. */
  shares(range: Range): number[] {
    const [low, high] = ends(range);
    if (low > high) throw new Refusal("invalid", `the range from ${range.low} to ${range.high} is empty`);
    const only = low === high ? this.position(low) : null;
    return this.edges
      .slice(1)
      .map((_, at) =>
        only === null ? this.level(at, high) - this.level(at, low, true) : Number(at === only),
      );
  }

  figures(probabilities: number[], known: Value | Range | undefined): Figures {
    const none = { mean_error: 0, edges: [], masses: [], points: [], below: 0, above: 0, settled: true };
    const [least, most] = known === undefined ? [-Infinity, Infinity] : ends(known);
    if (least === most) {
      return { ...none, mean: least, low: least, median: least, high: least, points: [[least, 1]] };
    }
    // Each interval stands as equally likely values, which rise from one interval to the next.
    const values: number[] = [];
    const masses: number[] = [];
    probabilities.forEach((p, at) => {
      const [start, stop] = p ? [this.level(at, least, true), this.level(at, most)] : [0, 0];
      for (let slice = 0.5; p && slice < SLICES; slice++) {
        values.push(this.value(at, start + ((stop - start) * slice) / SLICES));
        masses.push(p / SLICES);
      }
    });
    const quantile = (level: number) => {
      let sum = 0;
      return values.find((_, at) => {
        sum += masses[at];
        return sum >= level;
      }) as number;
    };
    const means = known === undefined ? this.content.means : null;
    const mean = means
      ? probabilities.reduce((sum, p, at) => sum + p * means[at], 0)
      : values.reduce((sum, value, at) => sum + value * masses[at], 0);
    const [low, median, high] = [0.05, 0.5, 0.95].map(quantile);
    const reach = 0.75 * (high - low) || Infinity;
    const edges = this.bars(Math.max(quantile(0.001), low - reach), Math.min(quantile(0.999), high + reach));
    const sums = new Array<number>(edges.length + 1).fill(0);
    values.forEach((value, at) => {
      sums[edges.findLastIndex((edge) => edge <= value) + 1] += masses[at];
    });
    const finite = (value: number) => (Number.isFinite(value) ? value : null);
    return {
      ...none,
      mean: finite(mean),
      low: finite(low),
      median: finite(median),
      high: finite(high),
      edges,
      masses: sums.slice(1, -1),
      below: sums[0],
      above: sums[edges.length],
    };
  }

  private bars(low: number, high: number): number[] {
    if (!this.content.quantiles) {
      const all = this.edges.filter(Number.isFinite);
      return all.filter((_, at) => !(all[at + 1] <= low || all[at - 1] > high));
    }
    const unit = this.content.unit || (high - low) / (1000 * BARS) || 1;
    const count = Math.round((high - low) / unit) + 1;
    const step = Math.ceil(count / BARS);
    return Array.from({ length: Math.ceil(count / step) + 1 }, (_, at) => low + (at * step - 0.5) * unit);
  }

  private home(x: number): number {
    return this.cuts.filter((cut) => (this.content.right_closed ? cut < x : cut <= x)).length;
  }

  /** Values within an interval, and the share of it that lies below each. */
  private curve(at: number): [values: number[], levels: number[]] {
    const { quantiles, unit, right_closed } = this.content;
    if (quantiles) {
      const own = quantiles[at];
      return [own, own.map((_, n) => (1 - Math.cos((Math.PI * n) / (own.length - 1))) / 2)];
    }
    let [low, high] = this.edges.slice(at, at + 2);
    if (unit) {
      low = (right_closed && at > 0 ? Math.floor(low) + 1 : Math.ceil(low)) - 0.5;
      high = (!right_closed && at < this.cuts.length ? Math.ceil(high) - 1 : Math.floor(high)) + 0.5;
    }
    return [
      [low, high],
      [0, 1],
    ];
  }

  private value(at: number, level: number): number {
    const [values, levels] = this.curve(at);
    const { unit } = this.content;
    const value = values.find((each) => !Number.isFinite(each)) ?? interpolated(level, levels, values);
    return unit ? Math.round(value / unit) * unit : value;
  }

  /** The share of an interval that is not above `x`, or if `isStrict` below it. */
  private level(at: number, x: number, isStrict = false): number {
    const { unit, right_closed, quantiles } = this.content;
    if (!Number.isFinite(x)) return Number(x > 0);
    if (at !== this.home(x)) return Number(at < this.home(x));
    if (this.cuts.includes(x) && (isStrict !== right_closed || !(unit || quantiles)))
      return Number(right_closed);
    const [values, levels] = this.curve(at);
    if (!values.every(Number.isFinite)) {
      throw new Refusal(
        "invalid",
        `${x} lies in an interval without an end, so the share beyond it is unknown`,
      );
    }
    if (unit) {
      const last = isStrict ? Math.ceil(x / unit - 1e-9) - 1 : Math.floor(x / unit + 1e-9);
      return interpolated((last + 0.5) * unit, values, levels);
    }
    const tie = isStrict ? values.indexOf(x) : -1;
    return tie < 0 ? interpolated(x, values, levels) : levels[tie];
  }
}

function ends(known: Value | Range): [number, number] {
  const { low, high } = typeof known === "object" ? known : { low: known, high: known };
  return [low === null ? -Infinity : numberOf(low), high === null ? Infinity : numberOf(high)];
}
