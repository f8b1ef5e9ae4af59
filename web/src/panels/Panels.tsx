import { Choice } from "../parts/Choice";
import { type Tab, useStore } from "../state/store";
import { counted } from "../wording";
import { Compare } from "./Compare";
import { Diagnosis } from "./Diagnosis";
import { FindingsList } from "./FindingsList";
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

function Introduction() {
  const store = useStore();
  const { variables, description, kind } = store.model.value;
  const arcs = variables.reduce((sum, node) => sum + node.arcs.length, 0);
  const explains = store.backend.form !== "standing" && kind !== "diagram";
  return (
    <>
      {description && <p class="prose">{description}</p>}
      <p class="hint">
        Click a variable's name to see{" "}
        {explains ? "why it stands where it does, and what to observe next." : "all that is known of it."}
      </p>
      <p class="hint">
        The model has {counted(variables.length, "variable")} and{" "}
        {counted(arcs, kind === "markov" ? "link" : "arc")}.
      </p>
    </>
  );
}
