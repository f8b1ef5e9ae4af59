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
  const hint = node.number?.scale === "date" ? "Date, as 2024-05-31" : "Number, or range: 2 to 8";
  return (
    <Field
      label={`Value of ${titleOf(node)}`}
      hidesLabel
      tabs={tabs}
      value={isTyped ? valueText(node, finding) : ""}
      placeholder={store.mode.value === "intervene" ? "Set a value" : hint}
      onCommit={(text) => void store.enter(node, text.trim() ? parsedFinding(node, text) : null)}
    />
  );
}
