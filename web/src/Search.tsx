import { useState } from "preact/hooks";
import type { Variable } from "./backends/messages";
import { Icon } from "./parts/Icon";
import { useStore } from "./state/store";
import { titleOf } from "./wording";

const MOST = 10;

/** Whole names first, then their beginnings, then anything that is said of a variable. */
function matches(nodes: Variable[], text: string): Variable[] {
  const sought = text.trim().toLowerCase();
  const rank = (node: Variable) => {
    const names = [node.name, node.title].map((name) => name.toLowerCase());
    const has = (within: string) => sought.split(/\s+/).every((word) => within.includes(word));
    if (names.includes(sought)) return 0;
    if (names.some((name) => name.startsWith(sought))) return 1;
    if (names.some(has)) return 2;
    return has([...names, node.description, ...node.state_titles].join(" ").toLowerCase()) ? 3 : Infinity;
  };
  const ranked = nodes.map((node) => ({ node, rank: rank(node) })).filter((each) => each.rank < Infinity);
  return ranked.sort((a, b) => a.rank - b.rank).map((each) => each.node);
}

export function Search() {
  const store = useStore();
  const [text, setText] = useState("");
  const [active, setActive] = useState(0);
  const all = text.trim() ? matches(store.model.value.variables, text) : null;
  const found = all?.slice(0, MOST) ?? [];

  function choose(node: Variable, source: EventTarget | null) {
    setText("");
    store.show(store.key(node));
    (source as Element).closest(".app")?.querySelector<HTMLElement>(".viewport")?.focus();
  }

  function onKeyDown(event: KeyboardEvent) {
    if (event.key === "ArrowDown") setActive(Math.max(0, Math.min(active + 1, found.length - 1)));
    else if (event.key === "ArrowUp") setActive(Math.max(active - 1, 0));
    else if (event.key === "Enter" && found[active]) choose(found[active], event.target);
    else if (event.key === "Escape") setText("");
    else return;
    event.preventDefault();
  }

  return (
    <div class="search">
      <Icon name="search" />
      <input
        type="text"
        role="combobox"
        aria-label="Find a variable"
        aria-expanded={all !== null}
        aria-controls="matches"
        aria-activedescendant={found[active] && `match-${active}`}
        placeholder="Find a variable"
        spellcheck={false}
        value={text}
        onInput={(event) => {
          setText(event.currentTarget.value);
          setActive(0);
        }}
        onKeyDown={onKeyDown}
        onBlur={() => setText("")}
      />
      {all && (
        <div id="matches" class="matches" role="listbox">
          {found.map((node, at) => (
            <div
              key={node.name}
              id={`match-${at}`}
              role="option"
              tabIndex={-1}
              aria-selected={at === active}
              onMouseDown={(event) => {
                event.preventDefault();
                choose(node, event.target);
              }}
            >
              <bdi>{titleOf(node)}</bdi>
              {titleOf(node) !== node.name && <small>{node.name}</small>}
            </div>
          ))}
          {all.length > MOST && <p class="hint">and {all.length - MOST} more</p>}
          {all.length === 0 && <p class="hint">No variable matches.</p>}
        </div>
      )}
    </div>
  );
}
