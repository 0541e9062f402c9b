import { type Answer, json, type Params, type Run } from "./source";

export type Cell = string | number | boolean | null;
export type Row = Record<string, Cell | undefined>;

export interface Column {
  id: string;
  label: string;
  type: string;
  format?: (value: number) => string;
}

export interface Table {
  columns: Column[];
  rows: Row[];
  properties?: Record<string, string>;
}

/** A Google Visualization DataTable, which is what the tools write. */
export interface Gviz {
  cols?: { id: string; label: string; type: string; p?: { role?: string } }[];
  rows?: { c: ({ v?: Cell; f?: string } | null)[] }[];
  p?: Record<string, string>;
}

export function fromGviz({ cols = [], rows = [], p }: Gviz): Table {
  return {
    columns: cols.filter((column) => column.p?.role !== "tooltip"),
    rows: rows.map(({ c }) => {
      const row: Row = {};
      for (const [i, column] of cols.entries()) row[column.id] = c[i]?.v ?? null;
      return row;
    }),
    properties: p,
  };
}

export async function tables(run: Run, tool: string, params?: Params): Promise<Answer<Table[]>> {
  const { value, notes } = await json<Gviz | Gviz[]>(run, tool, params);
  return { value: [value].flat().map(fromGviz), notes };
}

export async function table(run: Run, tool: string, params?: Params, index = 0) {
  const { value, notes } = await tables(run, tool, params);
  return { value: value[index] ?? { columns: [], rows: [] }, notes };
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

const NEGATIVE_NUMBER = /^-(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

function csvField(cell: Cell | undefined): string {
  // A spreadsheet would run such a text as a formula.
  const isFormula =
    typeof cell === "string" && /^[=+\-@\t\r]/.test(cell) && !NEGATIVE_NUMBER.test(cell);
  return `"${isFormula ? "'" : ""}${String(cell ?? "").replaceAll('"', '""')}"`;
}

export function toCsv({ columns, rows }: Table): string {
  const lines = [
    columns.map(({ label }) => label),
    ...rows.map((row) => columns.map(({ id }) => row[id])),
  ];
  return lines.map((cells) => `${cells.map(csvField).join(",")}\n`).join("");
}
