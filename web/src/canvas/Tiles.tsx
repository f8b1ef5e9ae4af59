import type { Variable } from "../backends/messages";
import type { Box } from "../layout/geometry";
import { LARGE } from "../state/places";
import { useStore } from "../state/store";
import { titleOf } from "../wording";

const HEAD = 40;

function rectangle(left: number, top: number, width: number, height: number): string {
  return `M${Math.round(left)} ${Math.round(top)}h${Math.round(width)}v${Math.round(height)}h${-Math.round(width)}z`;
}

function outline({ x, y, width, height }: Box): string {
  return rectangle(x - width / 2, y - height / 2, width, height);
}

/** Cards from afar: a large title and bare bars. All share a few paths, so a thousand move at once. */
export function Tiles({ shown }: { shown: [string, Box][] }) {
  const store = useStore();
  const nodeOf = (name: string) => store.nodes.value.get(name) as Variable;
  const hasTitles = shown.length <= 2 * LARGE;
  const marked = shown.filter(([name]) => store.now.findings.value.has(store.key(nodeOf(name))));
  const bars = shown.flatMap(([name, { x, y, width, height }]) => {
    const probabilities = store.probabilities(store.now.answer.value, nodeOf(name)) ?? [];
    const head = hasTitles ? HEAD : 8;
    const row = (height - head - 8) / probabilities.length;
    return probabilities.flatMap((p, at) => {
      const top = y - height / 2 + head + at * row;
      return p < 0.01 ? [] : rectangle(x - width / 2 + 8, top, p * (width - 16), Math.max(2, 0.8 * row));
    });
  });
  const selected = shown.filter(([name]) => name === store.selected.value);

  return (
    <>
      <svg class="tiles" aria-hidden="true">
        <path class="boxes" d={shown.map(([, box]) => outline(box)).join("")} />
        <path class="given" d={marked.map(([, box]) => outline(box)).join("")} />
        <path class="bars live" d={bars.join("")} />
        <path class="selected" d={selected.map(([, box]) => outline(box)).join("")} />
      </svg>
      {hasTitles &&
        shown.map(([name, { x, y, width, height }]) => (
          <bdi
            key={name}
            class="tile"
            title={titleOf(nodeOf(name))}
            style={{ left: `${x - width / 2}px`, top: `${y - height / 2}px`, height: `${height}px` }}
          >
            {titleOf(nodeOf(name))}
          </bdi>
        ))}
    </>
  );
}
