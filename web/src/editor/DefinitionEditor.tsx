import { useState } from "preact/hooks";
import { type Definition, own, type Variable } from "../backends/messages";
import { Choice } from "../parts/Choice";
import { useStore } from "../state/store";
import { useRequest } from "../state/useRequest";
import type { Sheet } from "./cells";
import { Grid } from "./Grid";
import { useDraft } from "./useDraft";

type Form = Definition["form"];

function sheetOf(node: Variable, parents: Variable[], { form, rows, labels }: Definition): Sheet {
  const jointState = (row: number) =>
    parents.map((parent, at) => {
      const repeats = parents.slice(at + 1).reduce((count, later) => count * later.states.length, 1);
      return parent.states[Math.floor(row / repeats) % parent.states.length];
    });
  return {
    headings: form === "noisy" ? ["cause"] : parents.map((parent) => parent.name),
    labels: form === "noisy" ? (row) => [labels[row]] : jointState,
    columns: form === "utility" ? ["utility"] : node.states,
    rows,
    isProbability: form !== "utility",
  };
}

/** A node's table, noisy causes or formula. */
export function DefinitionEditor({ node }: { node: Variable }) {
  const store = useStore();
  const { editor } = store;
  const variable = node.name;
  const pending = useRequest("definition", { variable, revision: store.revision.value });
  const [taken, setTaken] = useState<{ over: Definition | null; part: Partial<Definition> } | null>(null);
  const [wantsFormula, setWantsFormula] = useState(false);
  if (pending.error) return <p class="hint">{pending.error}</p>;
  if (!pending.data) return null;
  const definition = { ...pending.data, ...(taken?.over === pending.data ? taken.part : {}) };
  const form = wantsFormula ? "formula" : definition.form;
  const parents = node.arcs.map((arc) => store.nodes.value.get(arc.parent) as Variable);
  const take = (part: Partial<Definition>) => setTaken({ over: pending.data, part });

  async function makeNoisy(off: Record<string, string>) {
    if (await editor.make(`make ${variable} a noisy node`, ["make_noisy", { variable, off }])) {
      store.tell("Its numbers are taken from the rows in which at most one cause is on.");
    }
  }

  function choose(chosen: Form) {
    setWantsFormula(chosen === "formula");
    if (chosen === definition.form || chosen === "formula") return;
    if (chosen === "noisy") makeNoisy({});
    else editor.make(`give ${variable} a table`, ["make_table", { variable }]);
  }

  const forms: [Form, string, string?][] = [[node.kind === "utility" ? "utility" : "table", "Table"]];
  if (node.kind === "chance") forms.push(["noisy", "Noisy", "Causes that each act on their own"]);
  forms.push(["formula", "Formula"]);

  return (
    <section aria-label="Definition" aria-busy={pending.busy}>
      <header>
        <h3>{node.kind === "utility" ? "Utilities" : node.number?.formula ? "Formula" : "Probabilities"}</h3>
        {!node.number?.formula && <Choice label="Form" options={forms} value={form} onChange={choose} />}
      </header>
      {form !== "formula" && definition.text && <p class="prose hint">{definition.text}</p>}
      {(form === "formula" || form === "other") && (
        <FormulaEditor
          node={node}
          text={definition.form === "formula" ? definition.text : ""}
          onTaken={(text) => {
            take({ form: "formula", text });
            setWantsFormula(false);
          }}
        />
      )}
      {form !== "formula" && form !== "other" && fits(node, parents, definition) && (
        <Grid
          variable={variable}
          sheet={sheetOf(node, parents, definition)}
          onTaken={(rows) => take({ rows })}
        />
      )}
      {form === "noisy" && (
        <details>
          <summary>Which state of each is off</summary>
          {[node, ...parents].map(({ name, states }) => (
            <label key={name} class="inline">
              <bdi>{name}</bdi>
              <select
                value={own(definition.off, name)}
                onChange={(event) => makeNoisy({ ...definition.off, [name]: event.currentTarget.value })}
              >
                {states.map((state) => (
                  <option key={state} value={state}>
                    {state}
                  </option>
                ))}
              </select>
            </label>
          ))}
        </details>
      )}
    </section>
  );
}

/** Right after an edit, the rows may still be those of the node as it was. */
function fits(node: Variable, parents: Variable[], { form, rows }: Definition): boolean {
  const count = parents.reduce((product, parent) => product * parent.states.length, 1);
  return (form === "noisy" || rows.length === count) && rows[0].length === (node.states.length || 1);
}

function FormulaEditor({
  node,
  text,
  onTaken,
}: {
  node: Variable;
  text: string;
  onTaken: (text: string) => void;
}) {
  const variable = node.name;
  const { draft, refusal, change, discard, commit } = useDraft(variable);
  const send = () =>
    commit(
      `change the formula of ${variable}`,
      (own) => ["set_formula", { variable, formula: own.formula }],
      (own) => onTaken(own.formula),
    );
  const example =
    node.kind === "utility" ? "price * sold - cost" : node.number ? "normal(2 * dose, 5)" : "load > strength";
  return (
    <>
      <textarea
        class="formula"
        aria-label="Formula"
        aria-invalid={refusal !== null}
        placeholder={example}
        spellcheck={false}
        value={draft?.formula ?? text}
        onInput={(event) => change({ formula: event.currentTarget.value })}
        onBlur={send}
        onKeyDown={(event) => {
          if (event.key === "Escape") discard();
          if (event.key === "s" && (event.ctrlKey || event.metaKey)) send();
          if (event.key !== "Enter" || event.shiftKey) return;
          event.preventDefault();
          send();
        }}
      />
      {refusal && (
        <p class="refusal prose" role="alert">
          {refusal}
        </p>
      )}
      <p class="hint">
        {draft ? "Not yet in the model: press Enter. " : ""}
        The variables that it names become its parents, as in <code>{example}</code>.
      </p>
    </>
  );
}
