interface Props<T> {
  label: string;
  options: [value: T, text: string, hint?: string][];
  value: T;
  onChange: (value: T) => void;
  look?: "segments" | "tabs";
}

/** One of a few, side by side. */
export function Choice<T extends string>({ label, options, value, onChange, look = "segments" }: Props<T>) {
  return (
    <fieldset class={look} aria-label={label}>
      {options.map(([option, text, hint]) => (
        <button
          key={option}
          type="button"
          title={hint}
          aria-pressed={option === value}
          onClick={() => onChange(option)}
        >
          {text}
        </button>
      ))}
    </fieldset>
  );
}
