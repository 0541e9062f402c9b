import { useMemo } from "preact/hooks";
import type { Explanation } from "../data/explain";
import { json } from "../data/source";
import { leading, type Row, type Table, table } from "../data/table";
import { amend, pageAddress, useAddress } from "../ui/address";
import { fillFor } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { Flame, type Scope, scopeTree } from "../ui/flame";
import { millis, percent } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Card, chosen, Link, Segments } from "../ui/parts";
import type { PageProps } from "./page";

interface OpTable {
  title: string;
  /** Which of the tool's tables. */
  index: number;
  /** The column that names an op, then those that matter most. */
  first: string[];
}

export const OP_TABLES: Record<string, OpTable> = {
  framework_op_stats: {
    title: "Framework ops",
    index: 1,
    first: [
      "operation",
      "total_self_time",
      "occurrences",
      "avg_self_time",
      "type",
      "host_or_device",
    ],
  },
  kernel_stats: {
    title: "Kernels",
    index: 0,
    first: ["kernel_name", "total_duration_us", "occurrences", "avg_duration_us", "op_name"],
  },
  hlo_stats: {
    title: "HLO ops",
    index: 0,
    first: ["hlo_op_name", "total_self_time", "occurrences", "category", "bound_by", "tf_op_name"],
  },
};

/** The tool gives these shares as fractions, under labels that say percent. */
function withShares(ops: Table): Table {
  const isShare = (id: string) => /^(device|host)_.*_percent$/i.test(id);
  const columns = ops.columns.map((each) =>
    isShare(each.id) ? { ...each, format: percent } : each,
  );
  return { ...ops, columns };
}

function ScopeCard({ scopes, device, host }: Explanation) {
  const root = useMemo(
    () => scopeTree(scopes.map(({ scope, self_ms }) => [scope, [self_ms]])),
    [scopes],
  );
  const describe = ({ totals: [ms = 0] }: Scope) =>
    `${millis(ms)} (${percent(ms / (root.totals[0] || 1))})`;
  if (!root.totals[0]) return null;
  return (
    <Card
      title="Time by scope"
      hint={`Per step, on ${device} of ${host}. Parallel work adds up. Click to zoom.`}
    >
      <Flame root={root} colourOf={({ name }) => fillFor(name)} describe={describe} />
    </Card>
  );
}

function OpLinks({
  row,
  nameColumn,
  hasGraph,
}: {
  row: Row;
  nameColumn: string;
  hasGraph: boolean;
}) {
  const name = String(row[nameColumn]);
  const search = nameColumn === "operation" ? (name.split("/").at(-1) ?? name) : name;
  return (
    <>
      <Link to={pageAddress("timeline", { search })}>Find in the timeline</Link>
      {hasGraph && row.hlo_op_name && (
        <Link to={pageAddress("graph", { node: name, program: String(row.program_id) })}>
          Show in the graph
        </Link>
      )}
    </>
  );
}

export function OpsPage({ run, host, tools }: PageProps) {
  const offered = Object.keys(OP_TABLES).filter((tool) => tools.includes(tool));
  const tool = chosen(useAddress().table, offered);
  const { index = 0, first = [] } = OP_TABLES[tool] ?? {};
  const explanation = useLoad(() => json<Explanation>(run, "explain", { host }), [run, host]).value;
  const ops = useLoad(async () => {
    const { value, notes } = await table(run, tool, { host }, index);
    return { value: withShares(leading(value, first)), notes };
  }, [run, host, tool]);
  const links = (row: Row) => (
    <OpLinks row={row} nameColumn={first[0] ?? ""} hasGraph={tools.includes("graph_viewer")} />
  );
  const tabs = (
    <Segments
      label="Table"
      value={tool}
      options={offered}
      labelOf={(each) => OP_TABLES[each]?.title ?? each}
      onChoose={(table) => amend({ table })}
    />
  );
  return (
    <>
      {explanation && <ScopeCard {...explanation.value} />}
      <Card
        title={OP_TABLES[tool]?.title ?? tool}
        hint="Over the whole capture. Click a row for full names."
        controls={tabs}
      >
        <Answered
          from={ops}
          unless={({ rows }) => rows.length === 0 && "The capture has no such ops"}
        >
          {(rows) => <DataTable name={tool} table={rows} actions={links} />}
        </Answered>
      </Card>
    </>
  );
}
