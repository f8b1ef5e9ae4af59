import type { Variable } from "../backends/messages";
import { parsedFinding, valueText } from "../state/findings";
import { useStore } from "../state/store";
import { useFinding } from "../state/useFinding";
import { titleOf } from "../wording";
import { Field } from "./Field";

export function NumberField({ node, tabs = true }: { node: Variable; tabs?: boolean }) {
  const store = useStore();
  const finding = useFinding(store.key(node));
  const isTyped = finding && (node.number?.formula || !node.states.includes(finding.value as string));
  const isDate = node.number?.scale === "date";
  const hint = isDate ? "Date, as 2024-05-31" : "Type a value or a range";
  return (
    <Field
      label={`Value of ${titleOf(node)}`}
      hidesLabel
      tabs={tabs}
      value={isTyped ? valueText(node, finding) : ""}
      title={isDate ? undefined : "Such as 72.5, 60 to 80, or > 120"}
      placeholder={store.mode.value === "intervene" ? "Set a value" : hint}
      onCommit={(text) => void store.enter(node, text.trim() ? parsedFinding(node, text) : null)}
    />
  );
}
