import { useLayoutEffect, useRef, useState } from "preact/hooks";

interface Props {
  label: string;
  value: string;
  /** May give a message, which is shown beside what was typed. */
  onCommit: (text: string) => Promise<string | null> | undefined;
  placeholder?: string;
  title?: string;
  isLong?: boolean;
  hidesLabel?: boolean;
  takesFocus?: boolean;
  tabs?: boolean;
}

/** Text that takes effect on Enter or on leaving it. Escape takes back what was typed. */
export function Field({
  label,
  value,
  onCommit,
  placeholder,
  title,
  isLong,
  hidesLabel,
  takesFocus,
  tabs,
}: Props) {
  const [typed, setTyped] = useState<string | null>(null);
  const [refusal, setRefusal] = useState<string | null>(null);
  const input = useRef<HTMLInputElement & HTMLTextAreaElement>(null);
  const waiting = useRef<string | null>(null);
  useLayoutEffect(() => {
    if (takesFocus) input.current?.focus();
    if (takesFocus) input.current?.select();
  }, [takesFocus]);

  function edit(text: string | null) {
    waiting.current = text;
    setTyped(text);
    setRefusal(null);
  }

  async function commit() {
    const text = waiting.current;
    if (text === null) return;
    waiting.current = null;
    const message = text === value ? null : await onCommit(text);
    if (message) setRefusal(message);
    else if (waiting.current === null) setTyped(null);
  }

  const Tag = isLong ? "textarea" : "input";
  return (
    // biome-ignore lint/a11y/noLabelWithoutControl: the Tag is its control
    <label class="field">
      {!hidesLabel && <span>{label}</span>}
      <Tag
        ref={input}
        value={typed ?? value}
        placeholder={placeholder}
        title={title}
        aria-label={label}
        aria-invalid={refusal !== null}
        tabIndex={tabs === false ? -1 : 0}
        spellcheck={false}
        onInput={(event: Event) => edit((event.target as HTMLInputElement).value)}
        onBlur={commit}
        onKeyDown={(event: KeyboardEvent) => {
          const saves = event.key === "s" && (event.ctrlKey || event.metaKey);
          if ((event.key === "Enter" && !isLong) || saves) commit();
          if (event.key === "Escape") edit(null);
        }}
      />
      {refusal && (
        <span class="refusal" role="alert">
          {refusal}
        </span>
      )}
    </label>
  );
}
