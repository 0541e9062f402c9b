// What surrounds the canvas: the rows' names, and the details below.

import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import type { Trace } from "../data/source";
import { type Row, sumColumn, type Table, textColumn } from "../data/table";
import type { Details, Link, Span, Track } from "../data/trace";
import { DataTable } from "../ui/data_table";
import { micros, shortened } from "../ui/format";
import { useEscape } from "../ui/hooks";
import { Answered, Empty, useLoad } from "../ui/loading";
import { Facts } from "../ui/parts";
import type { PlacedRow } from "./layout";

const LONGEST_LABEL = 33;
const LABEL_PX = 24;
const MOST_LISTED_LINKS = 20;

const RANGE_COLUMNS = [
  textColumn("name", "Event"),
  sumColumn("time_us", "Time in range (μs)"),
  sumColumn("self_time_us", "Self time (μs)"),
  sumColumn("count", "Count"),
  textColumn("row", "Row"),
  textColumn("process", "Process"),
];

interface RowLabelProps {
  row: PlacedRow;
  /** The name of a tall row stays below this. */
  coveredPx: number;
  onCollapse: () => void;
  onPin: () => void;
}

export function RowLabel(props: RowLabelProps) {
  const { row } = props;
  const covered = row.isPinned || !row.track ? 0 : props.coveredPx - row.top;
  const inset = Math.max(0, Math.min(covered, row.height - LABEL_PX));
  return (
    <div
      class={row.track ? "row-label" : "row-label heading"}
      style={{ top: `${row.top}px`, height: `${row.height}px`, paddingTop: `${inset}px` }}
    >
      <button
        type="button"
        title={row.label}
        aria-expanded={!row.isCollapsed}
        onClick={props.onCollapse}
      >
        {shortened(row.label, LONGEST_LABEL)}
      </button>
      {row.track && (
        <button
          type="button"
          class="pin"
          aria-label={`Pin ${row.label}`}
          aria-pressed={row.isPinned}
          onClick={props.onPin}
        >
          {row.isPinned ? "unpin" : "pin"}
        </button>
      )}
    </div>
  );
}

export function Panel({ onClose, children }: { onClose: () => void; children: ComponentChildren }) {
  useEscape(onClose);
  return (
    <section class="panel" aria-label="Selection">
      <button type="button" class="close" onClick={onClose}>
        Close
      </button>
      {children}
    </section>
  );
}

export function EventPanel({
  details,
  onShow,
}: {
  details: Details;
  onShow: (link: Link) => void;
}) {
  const { event, links } = details;
  const linksTo = (direction: Link["direction"]) =>
    links
      .filter((link) => link.direction === direction)
      .slice(0, MOST_LISTED_LINKS)
      .map((link) => (
        <button
          key={`${link.start} ${link.serial}`}
          type="button"
          class="link"
          onClick={() => onShow(link)}
        >
          {shortened(link.name, 80)}
        </button>
      ));
  const related = Object.entries({ "Caused by": linksTo("in"), "Leads to": linksTo("out") });
  const args = Object.entries(event.args).filter(([name]) => name !== "uid");
  return (
    <Facts
      facts={[
        ["Name", event.name],
        ["Duration", micros(event.duration)],
        ["Start", `${(event.start / 1000).toFixed(6)} ms`],
        ...related.filter(([, buttons]) => buttons.length > 0),
        ...args.map(([name, value]): [string, string] => [name, String(value)]),
      ]}
    />
  );
}

function RangeTable({ totals, tracks }: { totals: Row[]; tracks: Track[] }) {
  const table = useMemo((): Table => {
    const byId = new Map(tracks.map((track) => [track.id, track]));
    const rows = totals.flatMap((total) => {
      const track = byId.get(String(total.row_id));
      return track ? [{ ...total, row: track.name, process: track.process }] : [];
    });
    return { columns: RANGE_COLUMNS, rows };
  }, [totals, tracks.map(({ id }) => id).join()]);
  if (table.rows.length === 0) return <Empty title="No recorded event lies in this range" />;
  return <DataTable name="range" table={table} visibleRows={4} />;
}

/** Adds up the events of these tracks. */
export function RangePanel({ trace, span, tracks }: { trace: Trace; span: Span; tracks: Track[] }) {
  const summary = useLoad(() => trace.summary(span), [trace, span]);
  return (
    <Answered from={summary}>{({ rows }) => <RangeTable totals={rows} tracks={tracks} />}</Answered>
  );
}
