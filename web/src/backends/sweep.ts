/**
 * The engine's plan, run in the browser. One contraction gives P(evidence), and the reverse sweep its
 * derivative by every indicator. Tensors hold logarithms, so that no number of findings underflows.
 */

/** As the Python package's `portable_plan` writes it. */
export interface Plan {
  sizes: number[];
  scopes: number[][];
  tables: number[][];
  owners: number[];
  steps: [number, number][];
}

interface Tensor {
  scope: number[];
  logs: Float64Array;
}

/** Products of plain numbers are safe while their logarithms span less than this. */
const SAFE_SPAN = 690;

function extent(logs: Float64Array): [least: number, most: number] {
  let least = Infinity;
  let most = -Infinity;
  for (const value of logs) {
    if (value > most) most = value;
    if (value < least && value > -Infinity) least = value;
  }
  return most === -Infinity ? [0, 0] : [least, most];
}

function logAdd(one: number, other: number): number {
  const most = Math.max(one, other);
  return most === -Infinity ? most : most + Math.log1p(Math.exp(-Math.abs(one - other)));
}

function stridesAlong(axes: number[], scope: number[], sizes: number[]): number[] {
  return axes.map((v) => {
    const at = scope.indexOf(v);
    return at < 0 ? 0 : scope.slice(at + 1).reduce((stride, u) => stride * sizes[u], 1);
  });
}

/** The product of two tensors, summed over the variables that are not in `scope`. */
function contract(a: Tensor, b: Tensor, scope: number[], sizes: number[]): Tensor {
  const axes = [...new Set([...scope, ...a.scope, ...b.scope])].sort((u, v) => sizes[v] - sizes[u]);
  const counts = axes.map((v) => sizes[v]);
  const [inA, inB, inOut] = [a.scope, b.scope, scope].map((each) => stridesAlong(axes, each, sizes));
  const [leastA, mostA] = extent(a.logs);
  const [leastB, mostB] = extent(b.logs);
  const isPlain = mostA - leastA + (mostB - leastB) < SAFE_SPAN;
  const x = isPlain ? a.logs.map((value) => Math.exp(value - mostA)) : a.logs;
  const y = isPlain ? b.logs.map((value) => Math.exp(value - mostB)) : b.logs;
  const out = new Float64Array(scope.reduce((size, v) => size * sizes[v], 1)).fill(isPlain ? 0 : -Infinity);

  // The longest axis is the inner loop, and the others turn like an odometer.
  const [length, stepA, stepB, stepOut] = [counts[0] ?? 1, inA[0] ?? 0, inB[0] ?? 0, inOut[0] ?? 0];
  const turns = counts.map(() => 0);
  let [atA, atB, atOut, axis] = [0, 0, 0, 0];
  do {
    for (let n = 0, i = atA, j = atB, k = atOut; n < length; n++, i += stepA, j += stepB, k += stepOut) {
      out[k] = isPlain ? out[k] + x[i] * y[j] : logAdd(out[k], x[i] + y[j]);
    }
    for (axis = 1; axis < axes.length; axis++) {
      const move = turns[axis] + 1 < counts[axis] ? 1 : -turns[axis];
      turns[axis] += move;
      atA += move * inA[axis];
      atB += move * inB[axis];
      atOut += move * inOut[axis];
      if (move === 1) break;
    }
  } while (axis < axes.length);
  return { scope, logs: isPlain ? out.map((value) => Math.log(value) + mostA + mostB) : out };
}

export class Sweep {
  private readonly factors: Tensor[];

  constructor(private readonly plan: Plan) {
    this.factors = plan.tables.map((table, at) => ({
      scope: plan.scopes[at],
      logs: Float64Array.from(table, Math.log),
    }));
  }

  /** `weights` has a weight for each state of some variables. Those that are `cut` lose their own tables. */
  run(weights: Map<number, number[]>, cut: Set<number>) {
    const { sizes, scopes, owners, steps } = this.plan;
    const tensors = this.factors.map((factor, at) => {
      if (!cut.has(owners[at])) return factor;
      const first = factor.scope[0]; // an auxiliary variable must still sum to 1
      return { ...factor, logs: factor.logs.map(() => (first === owners[at] ? 0 : -Math.log(sizes[first]))) };
    });
    sizes.forEach((size, v) => {
      tensors.push({ scope: [v], logs: Float64Array.from(weights.get(v) ?? Array(size).fill(1), Math.log) });
    });
    const leaves = tensors.length;
    for (const [left, right] of steps) {
      tensors.push(contract(tensors[left], tensors[right], scopes[tensors.length], sizes));
    }
    return {
      logEvidence: tensors[tensors.length - 1].logs[0],
      marginals: () => this.reverse(tensors, leaves),
    };
  }

  private reverse(tensors: Tensor[], leaves: number): number[][] {
    const { sizes, steps } = this.plan;
    const first = this.factors.length;
    const derivatives = new Map([[tensors.length - 1, { scope: [], logs: new Float64Array(1) } as Tensor]]);
    for (let at = tensors.length - 1; at >= leaves; at--) {
      const above = derivatives.get(at) as Tensor;
      derivatives.delete(at);
      steps[at - leaves].forEach((child, side, pair) => {
        if (child < first) return;
        derivatives.set(child, contract(above, tensors[pair[1 - side]], tensors[child].scope, sizes));
      });
    }
    return sizes.map((_, v) => {
      const logs = (derivatives.get(first + v) as Tensor).logs.map((d, s) => d + tensors[first + v].logs[s]);
      const total = logs.reduce(logAdd);
      return Array.from(logs, (value) => Math.exp(value - total));
    });
  }
}
