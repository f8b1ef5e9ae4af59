import { useComputed } from "@preact/signals";
import { own, type Variable } from "../backends/messages";
import { isHistogram, MOST_ROWS, WIDTH } from "../layout/geometry";
import { Histogram } from "../parts/Histogram";
import { Icon } from "../parts/Icon";
import { NumberField } from "../parts/NumberField";
import { States } from "../parts/States";
import { useStore } from "../state/store";
import { useFinding } from "../state/useFinding";
import { amount, titleOf } from "../wording";

interface Props {
  node: Variable;
  x: number;
  y: number;
  height: number;
}

export function Card({ node, x, y, height }: Props) {
  const store = useStore();
  const key = store.key(node);
  const { name } = node;
  const isSelected = useComputed(() => store.selected.value === name).value;
  const finding = useFinding(key);
  const isCulprit = store.now.trouble.value?.culprits.includes(key);
  const given = finding && (finding.kind === "do" ? "set" : "seen");
  const classes = ["card", node.kind, given, isSelected && "selected", isCulprit && "culprit"];

  return (
    <fieldset
      class={classes.filter(Boolean).join(" ")}
      data-name={name}
      aria-label={titleOf(node)}
      style={{ left: `${x - WIDTH / 2}px`, top: `${y - height / 2}px`, height: `${height}px` }}
    >
      <header>
        <button
          type="button"
          class="heading"
          data-drags="card"
          tabIndex={-1}
          title={[titleOf(node), node.description].filter(Boolean).join("\n\n")}
          onClick={() => store.select(name)}
        >
          {node.kind !== "chance" && <Icon name={node.kind} />}
          <bdi>{titleOf(node)}</bdi>
        </button>
        {!finding && node.role !== "auxiliary" && (
          <span class="role">{node.role === "fault" ? "fault" : "test"}</span>
        )}
        {finding && (
          <button
            type="button"
            class="tag"
            tabIndex={-1}
            title="Retract"
            aria-label={`Retract ${titleOf(node)}`}
            onClick={() => store.enter(node, null)}
          >
            {node.kind === "decision" ? "made" : given}
            <Icon name="close" />
          </button>
        )}
      </header>
      {node.kind === "utility" ? (
        <Utility name={name} />
      ) : isHistogram(node) ? (
        <Histogram node={node} />
      ) : (
        <States node={node} most={MOST_ROWS} tabs={isSelected} />
      )}
      {node.number && <NumberField node={node} tabs={isSelected} />}
      {store.mode.value === "edit" && node.kind !== "utility" && (
        <span class="knob" data-drags="arc" title="Drag to another variable to add an arc">
          <Icon name="arrow" />
        </span>
      )}
    </fieldset>
  );
}

function Utility({ name }: { name: string }) {
  const store = useStore();
  const now = own(store.now.answer.value?.policy?.utilities, name);
  const before = own(store.before.value?.policy?.utilities, name);
  const isChanged = now !== undefined && before !== undefined && amount(before) !== amount(now);
  return (
    <p class="worth live">
      <span>{isChanged ? `was ${amount(before)}` : "expected"}</span>
      <b>{now === undefined ? "…" : amount(now)}</b>
    </p>
  );
}
