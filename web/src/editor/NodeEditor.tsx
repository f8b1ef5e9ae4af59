import { useEffect } from "preact/hooks";
import type { Role, Variable } from "../backends/messages";
import { Choice } from "../parts/Choice";
import { Explanation } from "../parts/Explanation";
import { Field } from "../parts/Field";
import { Icon } from "../parts/Icon";
import { Link } from "../parts/lists";
import { useStore } from "../state/store";
import { parsedNumber } from "../wording";
import { DefinitionEditor } from "./DefinitionEditor";

const ROLES: [Role, string][] = [
  ["auxiliary", "Neither"],
  ["fault", "Fault"],
  ["observation", "Test"],
];

export function NodeEditor({ node }: { node: Variable }) {
  const store = useStore();
  const { editor } = store;
  const variable = node.name;
  const trouble = store.now.trouble.value;
  const annotate = (part: "title" | "description") => (text: string) =>
    editor.attempt(`change the ${part} of ${variable}`, ["annotate", { variable, [part]: text }]);
  useEffect(
    () => () => {
      if (editor.fresh.peek() === variable) editor.fresh.value = null;
    },
    [editor, variable],
  );

  return (
    <div class="panel">
      <button type="button" class="link back" onClick={() => store.select(null)}>
        ‹ The model and its parameters
      </button>
      {trouble && <Explanation trouble={trouble} />}
      <div class="pair">
        <Field
          label="Name"
          value={variable}
          takesFocus={editor.fresh.value === variable}
          onCommit={(name) => editor.attempt(`rename ${variable}`, ["rename", { variable, name }])}
        />
        <Field
          label="Title"
          value={node.title}
          placeholder="Shown on its card"
          onCommit={annotate("title")}
        />
      </div>
      <Field label="Description" isLong value={node.description} onCommit={annotate("description")} />
      {node.kind !== "utility" && !node.number?.formula && <StatesEditor node={node} />}
      <ParentsEditor node={node} />
      {node.kind !== "decision" && <DefinitionEditor node={node} />}
      {node.kind === "chance" && <RoleEditor node={node} />}
      <section class="actions">
        <button type="button" class="danger" onClick={() => editor.remove(variable)}>
          Remove this {node.kind === "chance" ? "variable" : node.kind}
        </button>
      </section>
    </div>
  );
}

function StatesEditor({ node }: { node: Variable }) {
  const { editor } = useStore();
  const variable = node.name;
  const word = node.kind === "decision" ? "option" : node.number ? "interval" : "state";
  const add = (text: string) =>
    node.number
      ? editor.attempt(`cut ${variable} at ${text}`, [
          "add_cut",
          { variable, cut: parsedNumber(text) ?? text },
        ])
      : editor.attempt(`add the ${word} ${text}`, ["add_state", { variable, state: text }]);
  const remove = (state: string) =>
    editor.make(`remove the ${word} ${state}`, ["remove_state", { variable, state }]);

  return (
    <section aria-label="States">
      <h3>{`${word[0].toUpperCase()}${word.slice(1)}s`}</h3>
      <div class="entries">
        {[...node.states.keys()].map((at) => {
          const state = node.states[at];
          return (
            <div key={at} class="entry">
              <Field
                label={`Name of ${word} ${at + 1}`}
                hidesLabel
                value={state}
                onCommit={(name) =>
                  editor.attempt(`rename the ${word} ${state}`, ["rename_state", { variable, state, name }])
                }
              />
              <button
                type="button"
                class="quiet"
                aria-label={`Remove the ${word} ${state}`}
                onClick={() => remove(state)}
              >
                <Icon name="close" />
              </button>
            </div>
          );
        })}
        <Field
          label={node.number ? "New cut" : `New ${word}`}
          hidesLabel
          value=""
          placeholder={node.number ? "+ Cut at a value" : `+ New ${word}`}
          onCommit={add}
        />
      </div>
    </section>
  );
}

function ParentsEditor({ node }: { node: Variable }) {
  const store = useStore();
  const { editor } = store;
  const parents = node.arcs.map((arc) => arc.parent);
  const others = store.model.value.variables.filter(
    (other) => other !== node && other.kind !== "utility" && !parents.includes(other.name),
  );
  if (node.number?.formula) return null;
  return (
    <section aria-label="Parents">
      <h3>{node.kind === "decision" ? "Known when it is made" : "Parents"}</h3>
      <ul class="chips">
        {parents.map((parent) => (
          <li key={parent}>
            <Link to={parent} selects />
            <button
              type="button"
              class="quiet"
              aria-label={`Remove the arc from ${parent}`}
              onClick={() => editor.removeArc(parent, node.name)}
            >
              <Icon name="close" />
            </button>
          </li>
        ))}
      </ul>
      <form
        class="inline"
        onSubmit={async (event) => {
          event.preventDefault();
          const form = event.currentTarget;
          const parent = String(new FormData(form).get("parent"));
          if (await editor.addArc(parent, node.name)) form.reset();
        }}
      >
        <select name="parent" aria-label="New parent" required>
          <option value="">Choose a variable…</option>
          {others.map(({ name }) => (
            <option key={name} value={name}>
              {store.title(name)}
            </option>
          ))}
        </select>
        <button type="submit">Add parent</button>
      </form>
    </section>
  );
}

function RoleEditor({ node }: { node: Variable }) {
  const store = useStore();
  const { editor } = store;
  const variable = node.name;
  const setRole = (role: Role, fault_states: string[]) =>
    editor.make(`change the role of ${variable}`, ["set_role", { variable, role, fault_states }]);
  const toggled = (state: string) =>
    node.states.filter((each) => node.fault_states.includes(each) !== (each === state));
  // A first guess, which the boxes show: every state but the sound one.
  const sound = node.states.find((s) => /^(no|false|absent|ok|normal|none|good)$/i.test(s)) ?? node.states[0];
  const unsound = node.states.filter((state) => state !== sound);

  async function setCost(text: string) {
    const cost = parsedNumber(text);
    if (cost === null && text.trim()) return "A cost is a number.";
    return editor.attempt(`change the cost of ${variable}`, ["set_cost", { variable, cost }]);
  }

  return (
    <section aria-label="Diagnosis">
      <header>
        <h3>In diagnosis</h3>
        <Choice
          label="Role"
          options={ROLES.filter(([role]) => role !== "fault" || !node.number?.formula)}
          value={node.role}
          onChange={(role) => role === node.role || setRole(role, unsound)}
        />
      </header>
      {node.role === "fault" && (
        <fieldset class="boxes" aria-label="The states that are faults">
          {node.states.map((state) => (
            <label key={state}>
              <input
                type="checkbox"
                checked={node.fault_states.includes(state)}
                onChange={() => setRole("fault", toggled(state))}
              />
              <bdi>{state}</bdi> is a fault
            </label>
          ))}
        </fieldset>
      )}
      {node.role === "observation" && (
        <Field label="Cost of the test" value={String(node.cost ?? "")} placeholder="1" onCommit={setCost} />
      )}
    </section>
  );
}
