/** Numbers and names as people read them. */
import type { Variable } from "./backends/messages";

const ROUNDING = 1e-12;

/** Only what is certain reads as 0% or 100%. */
export function percent(p: number): string {
  if (p === 0) return "0%";
  if (p > 1 - ROUNDING) return "100%";
  if (p > 0.9995) return ">99.9%";
  if (p >= 0.001) return `${(100 * p).toFixed(1)}%`;
  return p >= 1e-6 ? `${(100 * p).toPrecision(1)}%` : `${(100 * p).toExponential(0)}%`;
}

/** With as many digits as a small risk needs. */
export function finePercent(p: number): string {
  if (p === 0 || (p >= 0.01 && p <= 0.9995) || p > 1 - ROUNDING) return percent(p);
  if (p > 0.5) return `${(100 * p).toFixed(Math.ceil(-Math.log10(1 - p)) - 1)}%`;
  return p >= 1e-6 ? `${(100 * p).toPrecision(2)}%` : `${(100 * p).toExponential(1)}%`;
}

/** From its natural logarithm, since the probability of many findings is too small for a float. */
export function scientific(logarithm: number): string {
  if (Math.abs(logarithm) < 700) return amount(Math.exp(logarithm), 3);
  const exponent = Math.floor(logarithm / Math.LN10);
  return `${Math.exp(logarithm - exponent * Math.LN10).toFixed(1)}e${exponent}`;
}

export function amount(x: number, digits = 4): string {
  const size = Math.abs(x);
  if (size && Number.isFinite(size) && (size < 1e-4 || size >= 1e12))
    return x.toExponential(digits - 1).replace(/\.?0*e\+?/, "e");
  const options = size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return (x + 0).toLocaleString("en", options).replace("-", "−");
}

/** A value of a number, with enough digits to tell apart values that lie `spread` from each other. */
export function quantity(node: Variable, x: number, spread = 0): string {
  if (node.number?.scale === "date") {
    const text = new Date(1000 * x).toISOString();
    return spread && spread < 3 * 86400 ? text.slice(0, 16).replace("T", " ") : text.slice(0, 10);
  }
  if (!spread || !x) return amount(x) + (node.number?.scale === "duration" ? " s" : "");
  const unit = 10 ** (Math.floor(Math.log10(spread)) - 2);
  const digits = Math.min(12, Math.max(3, Math.floor(Math.log10(Math.abs(x) / spread)) + 3));
  return amount(Math.round(x / unit) * unit, digits) + (node.number?.scale === "duration" ? " s" : "");
}

/** A difference of probabilities in percentage points, or nothing if it would not show. */
export function change(now: number, before: number): string {
  const points = 100 * Math.abs(now - before);
  return points < 0.05 ? "" : `${now > before ? "▲" : "▼"}${points.toFixed(points < 9.95 ? 1 : 0)}`;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");
}

export function titleOf(node: Variable): string {
  return node.title.trim() || node.name;
}

export function stateTitle(node: Variable | undefined, state: string): string {
  return node?.state_titles[node.states.indexOf(state)] ?? state;
}

/** A number as people and spreadsheets write it, or null. "1,200" could be either of two, and is none. */
export function parsedNumber(text: string): number | null {
  const [, digits, percentSign] = /^(.*?)\s*(%?)$/s.exec(text.trim().replaceAll("−", "-")) ?? [];
  const plain = /^[-+]?[1-9]\d{0,2},\d{3}$/.test(digits) ? digits : digits.replace(",", ".");
  if (!/^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(plain) || !Number.isFinite(Number(plain))) return null;
  return percentSign ? Number((Number(plain) / 100).toPrecision(15)) : Number(plain);
}
