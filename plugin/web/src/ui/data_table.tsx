// A table that sorts, filters and downloads. Only the rows in view are in the document.

import type { ComponentChildren } from "preact";
import { useMemo, useState } from "preact/hooks";
import { type Cell, type Column, type Row, type Table, toCsv, total } from "../data/table";
import { amend, useAddress } from "./address";
import { counted, largest, number, percent, shortened, UNKNOWN } from "./format";
import { useEscape, useKeptScroll } from "./hooks";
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
  if (typeof cell === "string") return cell;
  const isFraction = column.role === "share" || column.role === "ratio";
  return (column.format ?? (isFraction ? percent : number))(cell);
}

const addsUp = ({ role }: Column) => role === "sum" || role === "share";

function widthOf(column: Column, rows: Row[]): number {
  const cells = rows.slice(0, SAMPLED_ROWS).map((row) => cellText(column, row[column.id]).length);
  const words = column.label.split(" ").map((word) => word.length + 2);
  const characters = largest([...cells, ...words, column.label.length / 2 + 4]);
  return Math.min(characters, LONGEST_TEXT) * CHARACTER_PX + 22;
}

function filtered({ columns, rows }: Table, filter: string): Row[] {
  const words = filter.toLowerCase().split(" ").filter(Boolean);
  const has = (row: Row, word: string) =>
    columns.some(({ id }) => typeof row[id] === "string" && row[id].toLowerCase().includes(word));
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

function Line(props: { columns: Column[]; row: Row; isMarked: boolean; onOpen: () => void }) {
  const { columns, row, onOpen } = props;
  return (
    <tr
      tabIndex={0}
      aria-selected={props.isMarked}
      onClick={onOpen}
      onKeyDown={(event) => event.key === "Enter" && onOpen()}
    >
      {columns.map((column) => (
        <td key={column.id} class={column.type}>
          {shortened(cellText(column, row[column.id]), LONGEST_TEXT)}
        </td>
      ))}
    </tr>
  );
}

function Sums({ columns, rows }: Table) {
  const sums = useMemo(
    () =>
      columns.map((column) => {
        const isKnown = addsUp(column) && rows.some((row) => typeof row[column.id] === "number");
        return isKnown ? cellText(column, total(rows, column.id)) : "";
      }),
    [columns, rows],
  );
  return (
    <tfoot>
      <tr>
        {columns.map(({ id, type }, i) => (
          <th key={id} class={type}>
            {i === 0 ? `Sum of ${counted(rows.length, "row")}` : sums[i]}
          </th>
        ))}
      </tr>
    </tfoot>
  );
}

function Drawer(props: {
  columns: Column[];
  row: Row;
  actions: ComponentChildren;
  onClose: () => void;
}) {
  const { columns, row, onClose } = props;
  useEscape(onClose);
  return (
    <aside class="drawer" aria-label="Row">
      <div class="toolbar">
        <span class="hint">{props.actions}</span>
        <button type="button" onClick={onClose}>
          Close
        </button>
      </div>
      <Facts facts={columns.map((column) => [column.label, cellText(column, row[column.id])])} />
    </aside>
  );
}

interface Props {
  /** Names the download, and the filter, order and place in the address. */
  name: string;
  table: Table;
  visibleRows?: number;
  /** Links to show with an opened row. */
  actions?: (row: Row) => ComponentChildren;
  /** What a click on a row does, in place of opening it. */
  onRow?: (row: Row) => void;
  isMarked?: (row: Row) => boolean;
}

export function DataTable({ name, table, visibleRows = 16, actions, onRow, isMarked }: Props) {
  const { [`${name}.filter`]: filter = "", [`${name}.sort`]: order = "" } = useAddress();
  const { columns } = table;
  const rows = useMemo(() => sorted(filtered(table, filter), order), [table, filter, order]);
  const widths = useMemo(() => columns.map((each) => widthOf(each, table.rows)), [table]);
  const scroller = useKeptScroll<HTMLDivElement>(`${name}.top`);
  const [scrollTop, setScrollTop] = useState(0);
  const [opened, setOpened] = useState<Row>();
  const rearrange = (how: "filter" | "sort", value: string) => {
    amend({ [`${name}.${how}`]: value });
    scroller.current?.scrollTo({ top: 0 });
  };

  const stride = Math.min(ROW_PX, TALLEST_PX / rows.length);
  const drawn = visibleRows + 2 * SPARE_ROWS;
  const lastFirst = Math.max(0, rows.length - drawn);
  const first = Math.max(0, Math.min(Math.floor(scrollTop / stride) - SPARE_ROWS, lastFirst));
  const all = counted(table.rows.length, "row");
  return (
    <div class={onRow ? "data-table leading-on" : "data-table"}>
      <div class="toolbar">
        <input
          type="search"
          placeholder="Filter"
          aria-label="Filter"
          value={filter}
          onInput={(event) => rearrange("filter", event.currentTarget.value)}
        />
        <span class="hint">{filter ? `${number(rows.length)} of ${all}` : all}</span>
        <button type="button" onClick={() => download(name, { columns, rows })}>
          Download CSV
        </button>
      </div>
      <div
        ref={scroller}
        class="scroller"
        style={{ maxHeight: `${(visibleRows + 3) * ROW_PX}px` }}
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
                  onSort={(next) => rearrange("sort", next)}
                />
              ))}
            </tr>
          </thead>
          <tbody>
            <tr class="spacer" style={{ height: `${first * stride}px` }} />
            {rows.slice(first, first + drawn).map((row, i) => (
              <Line
                key={first + i}
                columns={columns}
                row={row}
                isMarked={isMarked?.(row) ?? row === opened}
                onOpen={() => (onRow ?? setOpened)(row)}
              />
            ))}
            <tr class="spacer" style={{ height: `${(lastFirst - first) * stride}px` }} />
          </tbody>
          {table.rows.length > 1 && columns.some(addsUp) && <Sums columns={columns} rows={rows} />}
        </table>
      </div>
      {opened && (
        <Drawer
          columns={columns}
          row={opened}
          actions={actions?.(opened)}
          onClose={() => setOpened(undefined)}
        />
      )}
    </div>
  );
}
