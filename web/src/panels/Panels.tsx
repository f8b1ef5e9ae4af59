import { Choice } from "../parts/Choice";
import { type Tab, useStore } from "../state/store";
import { Compare } from "./Compare";
import { Diagnosis } from "./Diagnosis";
import { FindingsList } from "./FindingsList";
import { Introduction } from "./Introduction";
import { Policy } from "./Policy";
import { VariablePanel } from "./VariablePanel";

export function Panels() {
  const store = useStore();
  const { model, editable } = store.opened.value;
  const hasFaults = model.variables.some((node) => node.role === "fault");
  const tabs: [Tab, string][] = [
    ["variable", "Variable"],
    ["compare", "Compare"],
  ];
  if (model.kind === "diagram") tabs.push(["policy", "Policy"]);
  else if (model.kind === "network" && (hasFaults || editable)) tabs.push(["diagnosis", "Diagnosis"]);
  const tab = tabs.some(([each]) => each === store.tab.value) ? store.tab.value : "variable";
  const node = store.nodes.value.get(store.selected.value ?? "");

  return (
    <>
      <FindingsList />
      <Choice
        label="View"
        look="tabs"
        options={tabs}
        value={tab}
        onChange={(chosen) => {
          store.tab.value = chosen;
        }}
      />
      <div class="panel" key={tab}>
        {tab === "variable" && (node ? <VariablePanel node={node} /> : <Introduction />)}
        {tab === "compare" && <Compare />}
        {tab === "diagnosis" && <Diagnosis />}
        {tab === "policy" && <Policy />}
      </div>
    </>
  );
}
