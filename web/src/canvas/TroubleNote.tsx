import { Explanation } from "../parts/Explanation";
import { useStore } from "../state/store";

/** Why there is no answer, beside the card of the finding that brought that about. */
export function TroubleNote() {
  const store = useStore();
  const trouble = store.now.trouble.value;
  const key = trouble?.culprits.at(-1);
  const node = key === undefined ? undefined : store.located(key).node;
  const box = node && store.key(node) === key && store.places.boxes.value.get(node.name);
  if (!trouble || !box) return null;
  return (
    <div class="beside" style={{ left: `${box.x}px`, top: `${box.y + box.height / 2 + 10}px` }}>
      <Explanation trouble={trouble} isBrief />
    </div>
  );
}
