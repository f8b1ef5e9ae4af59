import type { Trouble } from "../state/scenario";
import { useStore } from "../state/store";
import { Icon } from "./Icon";

/** Why there is no answer, and the way out. */
export function Explanation({ trouble, isBrief }: { trouble: Trouble; isBrief?: boolean }) {
  const store = useStore();
  const culprits = [...store.now.findings.value].filter(([key]) => trouble.culprits.includes(key));
  let text = trouble.message;
  if (trouble.isImpossible && culprits.length) {
    const others = culprits.slice(0, -1).map((each) => store.findingText(...each));
    const newest = store.findingText(...culprits[culprits.length - 1]);
    const given = new Intl.ListFormat("en").format(others);
    text = others.length
      ? `${newest} is impossible, given ${given}.`
      : `${newest} is impossible in this model.`;
  }
  return (
    <div class="trouble" role={isBrief ? undefined : "alert"}>
      <p>
        <Icon name="warning" /> {text}
      </p>
      {(isBrief ? culprits.slice(-1) : culprits).map(([key]) => (
        <button key={key} type="button" tabIndex={isBrief ? -1 : 0} onClick={() => store.now.set(key, null)}>
          Retract {isBrief ? "it" : store.title(key)}
        </button>
      ))}
    </div>
  );
}
