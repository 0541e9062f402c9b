// A table that sorts, filters and downloads. Only the rows in view are in the document.

import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type Cell, type Column, type Row, type Table, toCsv } from "../data/table";
import { amend, useAddress } from "./address";
import { counted, largest, number, shortened, UNKNOWN } from "./format";
import { Facts } from "./parts";

const ROW_PX = 28;
const SPARE_ROWS = 8;
const CHARACTER_PX = 7.3;
const LONGEST_TEXT = 56;
const SAMPLED_ROWS = 200;
/** Browsers cap an element's height, so a longer table scrolls faster than its scroll bar. */
const TALLEST_PX = 8_000_000;

function cellText(column: Column, cell: Cell | undefined): string {
  if (cell === null || cell === undefined) return UNKNOWN;
  if (typeof cell === "boolean") return cell ? "yes" : "no";
  return typeof cell === "number" ? (column.format ?? number)(cell) : cell;
}

function widthOf(column: Column, rows: Row[]): number {
  const cells = rows.slice(0, SAMPLED_ROWS).map((row) => cellText(column, row[column.id]).length);
  const words = column.label.split(" ").map((word) => word.length + 2);
  const characters = largest([...cells, ...words, column.label.length / 2 + 4]);
  return Math.min(characters, LONGEST_TEXT) * CHARACTER_PX + 22;
}

function filtered(rows: Row[], filter: string): Row[] {
  const words = filter.toLowerCase().split(" ").filter(Boolean);
  const has = (row: Row, word: string) =>
    Object.values(row).some(
      (cell) => typeof cell === "string" && cell.toLowerCase().includes(word),
    );
  return words.length === 0 ? rows : rows.filter((row) => words.every((word) => has(row, word)));
}

/** `order` is a column's id, after a "-" for descending. Unknown values come last. */
function sorted(rows: Row[], order: string): Row[] {
  if (!order) return rows;
  const id = order.replace(/^-/, "");
  const sign = id === order ? 1 : -1;
  return rows.toSorted((first, second) => {
    const [a, b] = [first[id] ?? null, second[id] ?? null];
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return sign * (Number(a > b) - Number(a < b));
  });
}

function download(name: string, table: Table): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([toCsv(table)], { type: "text/csv" }));
  link.download = `${name}.csv`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

function Heading(props: { column: Column; order: string; onSort: (order: string) => void }) {
  const { column, order } = props;
  const [up, down] = [column.id, `-${column.id}`];
  const first = column.type === "number" ? down : up;
  const next = order === first ? (first === up ? down : up) : first;
  const direction = ({ [up]: "ascending", [down]: "descending" } as const)[order];
  return (
    <th class={column.type} aria-sort={direction}>
      <button type="button" onClick={() => props.onSort(next)}>
        {column.label}
      </button>
    </th>
  );
}

function Line({ columns, row, onOpen }: { columns: Column[]; row: Row; onOpen: () => void }) {
  return (
    <tr tabIndex={0} onClick={onOpen} onKeyDown={(event) => event.key === "Enter" && onOpen()}>
      {columns.map((column) => (
        <td key={column.id} class={column.type}>
          {shortened(cellText(column, row[column.id]), LONGEST_TEXT)}
        </td>
      ))}
    </tr>
  );
}

interface Props {
  /** Names the download, and the filter and order in the address. */
  name: string;
  table: Table;
  visibleRows?: number;
  /** Links to show with an opened row. */
  actions?: (row: Row) => ComponentChildren;
}

export function DataTable({ name, table, visibleRows = 16, actions }: Props) {
  const { [`${name}.filter`]: filter = "", [`${name}.sort`]: order = "" } = useAddress();
  const { columns } = table;
  const rows = useMemo(
    () => sorted(filtered(table.rows, filter), order),
    [table.rows, filter, order],
  );
  const widths = useMemo(
    () => columns.map((each) => widthOf(each, table.rows)),
    [columns, table.rows],
  );
  const [scrollTop, setScrollTop] = useState(0);
  const [opened, setOpened] = useState<Row>();

  const stride = Math.min(ROW_PX, TALLEST_PX / rows.length);
  const drawn = visibleRows + 2 * SPARE_ROWS;
  const lastFirst = Math.max(0, rows.length - drawn);
  const first = Math.max(0, Math.min(Math.floor(scrollTop / stride) - SPARE_ROWS, lastFirst));
  const total = counted(table.rows.length, "row");
  return (
    <div class="data-table">
      <div class="toolbar">
        <input
          type="search"
          placeholder="Filter"
          aria-label="Filter"
          value={filter}
          onInput={(event) => amend({ [`${name}.filter`]: event.currentTarget.value })}
        />
        <span class="hint">{filter ? `${number(rows.length)} of ${total}` : total}</span>
        <button type="button" onClick={() => download(name, { columns, rows })}>
          Download CSV
        </button>
      </div>
      <div
        class="scroller"
        style={{ maxHeight: `${(visibleRows + 2) * ROW_PX}px` }}
        onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
      >
        <table aria-rowcount={rows.length + 1}>
          <colgroup>
            {columns.map(({ id }, i) => (
              <col key={id} style={{ width: `${widths[i]}px` }} />
            ))}
          </colgroup>
          <thead>
            <tr>
              {columns.map((column) => (
                <Heading
                  key={column.id}
                  column={column}
                  order={order}
                  onSort={(next) => amend({ [`${name}.sort`]: next })}
                />
              ))}
            </tr>
          </thead>
          <tbody>
            <tr class="spacer" style={{ height: `${first * stride}px` }} />
            {rows.slice(first, first + drawn).map((row, i) => (
              <Line key={first + i} columns={columns} row={row} onOpen={() => setOpened(row)} />
            ))}
            <tr class="spacer" style={{ height: `${(lastFirst - first) * stride}px` }} />
          </tbody>
        </table>
      </div>
      {opened && (
        <aside class="drawer" aria-label="Row">
          <div class="toolbar">
            <span class="hint">{actions?.(opened)}</span>
            <button type="button" onClick={() => setOpened(undefined)}>
              Close
            </button>
          </div>
          <Facts
            facts={columns.map((column) => [column.label, cellText(column, opened[column.id])])}
          />
        </aside>
      )}
    </div>
  );
}
