/** A grid's cells as text: what is typed, pasted and copied. */
import type { Draft, Value } from "../backends/messages";
import { parsedNumber } from "../wording";

export interface Sheet {
  /** Of the columns that name a row. */
  headings: string[];
  labels: (row: number) => string[];
  columns: string[];
  rows: Value[][];
  /** Whether each row must sum to 1. */
  isProbability: boolean;
}

export const cellKey = (row: number, column: number) => `${row} ${column}`;

const tidy = (x: number) => Number(x.toPrecision(12));

export function cellText(sheet: Sheet, draft: Draft, row: number, column: number): string {
  const value = sheet.rows[row][column];
  return (
    draft[cellKey(row, column)] ?? String(typeof value === "number" ? Number(value.toPrecision(6)) : value)
  );
}

/** Text that is no number goes as it is, since it may name a parameter. Untouched cells keep every digit. */
export function rowValues(sheet: Sheet, draft: Draft, row: number): Value[] {
  return sheet.rows[row].map((value, column) => {
    const text = draft[cellKey(row, column)];
    return text === undefined ? value : (parsedNumber(text) ?? text.trim());
  });
}

export function rowSum(values: Value[]): number | null {
  return values.every((value) => typeof value === "number") ? values.reduce((a, b) => a + b, 0) : null;
}

/** Of two states, the other takes what is left. */
export function typed(sheet: Sheet, row: number, column: number, text: string): Draft {
  const cells = { [cellKey(row, column)]: text };
  const number = parsedNumber(text);
  if (!sheet.isProbability || sheet.columns.length !== 2 || !text.trim()) return cells;
  if (number !== null && (number < 0 || number > 1)) return cells;
  const term = /^\w+$/.test(text.trim()) ? text.trim() : `(${text.trim()})`;
  const rest = number === null ? `1 - ${term}` : String(Number((1 - number).toFixed(15)));
  return { ...cells, [cellKey(row, 1 - column)]: rest };
}

export function normalised(sheet: Sheet, draft: Draft): Draft {
  const cells = { ...draft };
  for (const row of new Set(Object.keys(draft).map((key) => Number.parseInt(key, 10)))) {
    const values = rowValues(sheet, draft, row);
    const sum = rowSum(values);
    values.forEach((value, column) => {
      if (sum) cells[cellKey(row, column)] = String(tidy((value as number) / sum));
    });
  }
  return cells;
}

/** A spreadsheet would take a name that starts with one of these signs for a formula. */
const asText = (name: string) => name.replace(/[\t\r\n"]/g, " ").replace(/^\s*[=+\-@]/, "'$&");
const plain = (text: string) => asText(text.trim().replace(/^'/, "")).trim();

export function copied(sheet: Sheet): string {
  const lines = sheet.rows.map((values, row) => [
    ...sheet.labels(row).map(asText),
    ...values.map((value) => (typeof value === "number" ? value : asText(value))),
  ]);
  return [[...sheet.headings, ...sheet.columns].map(asText), ...lines]
    .map((line) => line.join("\t"))
    .join("\n");
}

/** A block goes at the cell. One that has the grid's own headings is matched by its names, in any order. */
export function pasted(sheet: Sheet, text: string, row: number, column: number): Draft {
  const lines = text
    .replace(/[\r\n]+$/, "")
    .split(/\r\n|\r|\n/)
    .map((line) => line.split("\t"));
  const header = lines[0].map(plain);
  const places = [...sheet.headings, ...sheet.columns].map((name) => header.indexOf(plain(name)));
  const looksLikeNumbers = header.every((cell) => parsedNumber(cell) !== null);
  if (lines.length > 1 && !places.includes(-1) && !looksLikeNumbers)
    return byName(sheet, lines.slice(1), places);

  const width = Math.max(...lines.map((line) => line.length));
  const room = [sheet.rows.length - row, sheet.columns.length - column];
  if (lines.length > room[0] || width > room[1]) {
    throw new Error(
      `These ${lines.length} × ${width} cells do not fit: there is room for ${room.join(" × ")}.`,
    );
  }
  const cells: Draft = {};
  lines.forEach((line, down) => {
    line.forEach((cell, across) => {
      if (width === 1) Object.assign(cells, typed(sheet, row + down, column, cell));
      else cells[cellKey(row + down, column + across)] = cell;
    });
  });
  return cells;
}

function byName(sheet: Sheet, lines: string[][], places: number[]): Draft {
  const count = sheet.headings.length;
  const rows = new Map(sheet.rows.map((_, row) => [sheet.labels(row).map(plain).join("\t"), row]));
  const cells: Draft = {};
  for (const line of lines) {
    const labels = places.slice(0, count).map((at) => plain(line[at] ?? ""));
    const row = rows.get(labels.join("\t"));
    if (row === undefined) throw new Error(`The table has no row for ${labels.join(", ")}.`);
    if (cellKey(row, 0) in cells) throw new Error(`The row for ${labels.join(", ")} comes twice.`);
    places.slice(count).forEach((at, column) => {
      cells[cellKey(row, column)] = (line[at] ?? "").replace(/^'/, "");
    });
  }
  return cells;
}
