import { useRef, useState } from "preact/hooks";
import type { Draft, Value } from "../backends/messages";
import { useStore } from "../state/store";
import { amount } from "../wording";
import { cellKey, cellText, copied, normalised, pasted, rowSum, rowValues, type Sheet, typed } from "./cells";
import { useDraft } from "./useDraft";

const CELLS_A_PAGE = 600;
/** The builder mends a row that is this close to 1. */
const TOLERANCE = 1e-3;

interface Props {
  variable: string;
  sheet: Sheet;
  /** Tells the model's new rows, so that the old ones do not show again while those are fetched. */
  onTaken: (rows: Value[][]) => void;
}

/** A table as a spreadsheet. Each change goes to the model as soon as the model will take it. */
export function Grid({ variable, sheet, onTaken }: Props) {
  const store = useStore();
  const shape = [sheet.headings, sheet.columns, sheet.rows.length];
  const { draft: cells, refusal, setRefusal, change, discard, commit } = useDraft(variable, ...shape);
  const draft = cells ?? {};
  const table = useRef<HTMLTableElement>(null);
  const pageRows = Math.max(10, Math.floor(CELLS_A_PAGE / sheet.columns.length / 10) * 10);
  const [wanted, setStart] = useState(0);
  const start = wanted < sheet.rows.length ? wanted : 0;
  const shown = [...sheet.rows.keys()].slice(start, start + pageRows);

  const all = (own: Draft) => sheet.rows.map((_, row) => rowValues(sheet, own, row));
  const send = () =>
    commit(
      `change the table of ${variable}`,
      (own) => ["set_rows", { variable, rows: all(own) }],
      (own) => onTaken(all(own)),
    );

  function onPaste(event: ClipboardEvent, row: number, column: number) {
    const text = event.clipboardData?.getData("text/plain") ?? "";
    if (!/[\t\n]/.test(text.trim())) return;
    event.preventDefault();
    try {
      change(pasted(sheet, text, row, column));
      send();
    } catch (error) {
      setRefusal((error as Error).message);
    }
  }

  function onKeyDown(event: KeyboardEvent, row: number, column: number) {
    const isCommand = event.ctrlKey || event.metaKey;
    if (event.key === "Escape") discard();
    if (event.key === "Enter" || (isCommand && event.key === "s")) send();
    if (isCommand && !cells && /^[zy]$/i.test(event.key)) {
      event.preventDefault();
      store.editor.travel(event.key === "z" && !event.shiftKey ? "undo" : "redo");
    }
    const down = { ArrowUp: -1, ArrowDown: 1, Enter: 1 }[event.key];
    if (!down) return;
    event.preventDefault();
    table.current?.querySelector<HTMLElement>(`[data-cell="${cellKey(row + down, column)}"]`)?.focus();
  }

  async function copy() {
    try {
      await navigator.clipboard.writeText(copied(sheet));
      store.tell("Copied. Paste it back with its headings, in any order of rows.");
    } catch {
      store.tell("The browser does not let this page copy.", true);
    }
  }

  const isOff = (row: number) => {
    const sum = sheet.isProbability && cells ? rowSum(rowValues(sheet, draft, row)) : null;
    return sum !== null && Math.abs(sum - 1) > TOLERANCE ? sum : null;
  };
  const hasSums = shown.some((row) => isOff(row) !== null);

  return (
    <>
      <div class="scrolling grid">
        <table ref={table}>
          <thead>
            <tr>
              {sheet.headings.map((heading) => (
                <th key={heading} scope="col" class="given">
                  <bdi>{heading}</bdi>
                </th>
              ))}
              {sheet.columns.map((column) => (
                <th key={column} scope="col" class="figure">
                  <bdi>{column}</bdi>
                </th>
              ))}
              {hasSums && <th class="figure">sum</th>}
            </tr>
          </thead>
          <tbody>
            {shown.map((row) => (
              <tr key={row}>
                {sheet.labels(row).map((label, at) => (
                  <th key={sheet.headings[at]} scope="row" class="given">
                    <bdi>{label}</bdi>
                  </th>
                ))}
                {sheet.columns.map((name, column) => (
                  <td key={name} class={cellKey(row, column) in draft ? "drafted" : ""}>
                    <input
                      data-cell={cellKey(row, column)}
                      aria-label={[name, ...sheet.labels(row)].join(", ")}
                      value={cellText(sheet, draft, row, column)}
                      spellcheck={false}
                      onFocus={(event) => event.currentTarget.select()}
                      onInput={(event) => change(typed(sheet, row, column, event.currentTarget.value))}
                      onBlur={send}
                      onPaste={(event) => onPaste(event, row, column)}
                      onKeyDown={(event) => onKeyDown(event, row, column)}
                    />
                  </td>
                ))}
                {hasSums && (
                  <td class="figure refusal">{isOff(row) === null ? "" : amount(isOff(row) ?? 0)}</td>
                )}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {refusal && (
        <p class="refusal" role="alert">
          {refusal}
        </p>
      )}
      <div class="actions">
        {cells && <span class="hint">Not yet in the model</span>}
        {cells && hasSums && (
          <button
            type="button"
            title="Scale each changed row to a sum of 1"
            onClick={() => {
              change(normalised(sheet, draft));
              send();
            }}
          >
            Scale to 1
          </button>
        )}
        {cells && refusal === null && !hasSums && (
          <button type="button" onClick={send}>
            Apply
          </button>
        )}
        {cells && (
          <button
            type="button"
            class="quiet"
            onMouseDown={(event) => event.preventDefault()}
            onClick={discard}
          >
            Discard
          </button>
        )}
        {!cells && <span class="hint">Type, or paste from a spreadsheet.</span>}
        {!cells && (
          <button type="button" class="quiet" onClick={copy}>
            Copy
          </button>
        )}
      </div>
      {sheet.rows.length > pageRows && (
        <div class="actions">
          <span class="hint">
            Rows {start + 1} to {start + shown.length} of {sheet.rows.length.toLocaleString("en")}
          </span>
          <button type="button" disabled={start === 0} onClick={() => setStart(start - pageRows)}>
            Earlier
          </button>
          <button
            type="button"
            disabled={start + pageRows >= sheet.rows.length}
            onClick={() => setStart(start + pageRows)}
          >
            Later
          </button>
        </div>
      )}
    </>
  );
}
