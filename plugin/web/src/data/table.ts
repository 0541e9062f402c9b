import { type Answer, json, type Params, type Run } from "./source";

export type Cell = string | number | boolean | null;
export type Row = Record<string, Cell | undefined>;

export interface Column {
  id: string;
  label: string;
  type: string;
  /** Amounts and shares add up over the rows. Shares and ratios are fractions. */
  role?: "sum" | "share" | "ratio" | "key" | "tooltip";
  format?: (value: number) => string;
}

export interface Table {
  columns: Column[];
  rows: Row[];
  properties?: Record<string, string>;
}

/** A Google Visualization DataTable, which is what the tools write. */
export interface Gviz {
  cols?: { id: string; label: string; type: string; p?: Pick<Column, "role"> }[];
  rows?: { c: ({ v?: Cell; f?: string } | null)[] }[];
  p?: Record<string, string>;
}

export function fromGviz({ cols = [], rows = [], p }: Gviz): Table {
  return {
    // A column without a label is for the page, and not for its reader.
    columns: cols
      .map(({ p, ...column }) => ({ ...column, ...p }))
      .filter(({ label, role }) => label !== "" && role !== "tooltip"),
    rows: rows.map(({ c }) => {
      const row: Row = {};
      for (const [i, column] of cols.entries()) row[column.id] = c[i]?.v ?? null;
      return row;
    }),
    properties: p,
  };
}

export async function table(run: Run, tool: string, params?: Params): Promise<Answer<Table>> {
  const { value, notes } = await json<Gviz>(run, tool, params);
  return { value: fromGviz(value), notes };
}

/** The same table, with these columns first. */
export function leading(table: Table, ids: string[]): Table {
  const rank = ({ id }: Column) => (ids.includes(id) ? ids.indexOf(id) : ids.length);
  return { ...table, columns: table.columns.toSorted((a, b) => rank(a) - rank(b)) };
}

export function textColumn(id: string, label: string): Column {
  return { id, label, type: "string" };
}

export function numberColumn(id: string, label: string, format?: Column["format"]): Column {
  return { id, label, type: "number", format };
}

export function sumColumn(id: string, label: string, format?: Column["format"]): Column {
  return { ...numberColumn(id, label, format), role: "sum" };
}

export function total(rows: Row[], id: string): number {
  return rows.reduce((sum, row) => sum + Number(row[id] ?? 0), 0);
}

const NEGATIVE_NUMBER = /^-(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

function csvField(cell: Cell | undefined): string {
  // A spreadsheet would run such a text as a formula. The rule is that of convert/emit/csv.cc.
  const isFormula =
    typeof cell === "string" && /^[=+\-@\t\r]./s.test(cell) && !NEGATIVE_NUMBER.test(cell);
  return `"${isFormula ? "'" : ""}${String(cell ?? "").replaceAll('"', '""')}"`;
}

export function toCsv({ columns, rows }: Table): string {
  const lines = [
    columns.map(({ label }) => label),
    ...rows.map((row) => columns.map(({ id }) => row[id])),
  ];
  return lines.map((cells) => `${cells.map(csvField).join(",")}\n`).join("");
}
