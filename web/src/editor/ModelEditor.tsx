import { Explanation } from "../parts/Explanation";
import { Field } from "../parts/Field";
import { Icon } from "../parts/Icon";
import { useStore } from "../state/store";
import { parsedNumber } from "../wording";

export function ModelEditor() {
  const store = useStore();
  const { editor } = store;
  const { title, description, parameters, variables } = store.model.value;
  const trouble = store.now.trouble.value;

  async function setParameter(name: string, text: string) {
    const value = parsedNumber(text);
    if (value === null) return "A parameter's value is a number.";
    return editor.attempt(`set ${name}`, ["set_parameter", { name, value }]);
  }

  async function addParameter(text: string) {
    const [name, value] = text.split("=");
    return value === undefined
      ? "Write a name and a value, as in spread = 8."
      : setParameter(name.trim(), value);
  }

  return (
    <div class="panel">
      {trouble && <Explanation trouble={trouble} />}
      {variables.length > 0 && (
        <p class="hint">
          Click a variable's name to edit it, and drag the name to move it. Drag its arrow to another variable
          to add an arc.
        </p>
      )}
      <Field
        label="Title of the model"
        value={title}
        onCommit={(text) => editor.attempt("change the title", ["describe", { title: text }])}
      />
      <Field
        label="Description"
        isLong
        value={description}
        onCommit={(text) => editor.attempt("change the description", ["describe", { description: text }])}
      />
      <section aria-label="Parameters">
        <h3>Parameters</h3>
        <p class="hint">Named numbers, which formulas and the cells of tables can use.</p>
        {parameters.map(([name, value]) => (
          <div key={name} class="entry parameter">
            <Field label={name} value={String(value)} onCommit={(text) => setParameter(name, text)} />
            <button
              type="button"
              class="quiet"
              aria-label={`Remove the parameter ${name}`}
              onClick={() => editor.make(`remove ${name}`, ["remove_parameter", { name }])}
            >
              <Icon name="close" />
            </button>
          </div>
        ))}
        <Field
          label="New parameter"
          hidesLabel
          value=""
          placeholder="+ name = value"
          onCommit={addParameter}
        />
      </section>
    </div>
  );
}
