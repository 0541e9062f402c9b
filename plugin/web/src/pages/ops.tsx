import { useMemo } from "preact/hooks";
import { type Explanation, explanationOf, partMs } from "../data/explain";
import type { Params } from "../data/source";
import { type Row, table } from "../data/table";
import { amend, useAddress } from "../ui/address";
import { fillFor } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { Flame, type Scope, scopeTree } from "../ui/flame";
import { millis, percent } from "../ui/format";
import { Answered, Loaded, useLoad } from "../ui/loading";
import { Card, chosen, Segments } from "../ui/parts";
import { GraphLink } from "./graph";
import { EventsLink } from "./links";
import { type PageProps, type RunFacts, usePage } from "./page";

interface OpTable {
  title: string;
  tool: string;
  params?: Params;
  /** The column that names a row. */
  name: string;
  hasData: (tools: string[], explanation?: Explanation) => boolean;
}

const ofStep = (by: string) => ({ tool: "page:step_work", params: { by } });
const hasWork = (_: string[], explanation?: Explanation) => !!explanation?.work.kinds?.length;

const OP_TABLES: Record<string, OpTable> = {
  layer: { title: "By op", ...ofStep("layer"), name: "op", hasData: hasWork },
  kind: { title: "By kind", ...ofStep("kind"), name: "kind", hasData: hasWork },
  shape: {
    title: "By shape",
    ...ofStep("shape"),
    name: "op",
    hasData: (_, explanation) => !!explanation?.shapes.length,
  },
  kernel: {
    title: "By kernel",
    ...ofStep("kernel"),
    name: "kernel",
    hasData: (_, explanation) => !!explanation?.kernels.length,
  },
  framework_op_stats: {
    title: "Framework ops",
    tool: "page:framework_ops",
    name: "operation",
    hasData: (tools) => tools.includes("framework_op_stats"),
  },
  kernel_stats: {
    title: "Kernels",
    tool: "page:kernel_launches",
    name: "kernel_name",
    hasData: (tools) => tools.includes("kernel_stats"),
  },
  hlo_stats: {
    title: "HLO ops",
    tool: "page:compiled_ops",
    name: "name",
    hasData: (tools) => tools.includes("hlo_stats"),
  },
};

/** The ids of those that have data. */
export function opTablesOf({ run, tools }: RunFacts, explanation?: Explanation, host = "") {
  return Object.entries(OP_TABLES)
    .filter(
      ([, it]) => it.hasData(tools, explanation) && run.holds(it.tool, { ...it.params, host }),
    )
    .map(([id]) => id);
}

/** The first amount is the share of the step, and the second the time of the work. */
function stepTree(explanation: Explanation): Scope {
  const { scopes, parts, steps } = explanation;
  const workMs = scopes.reduce((sum, { self_ms }) => sum + self_ms, 0);
  const scale = partMs(explanation, "compute") / workMs;
  const idle = parts.filter(({ name, ms }) => name !== "compute" && ms > 0);
  const root = scopeTree(
    [
      ...scopes.map(({ scope, self_ms: ms }): [string, number[]] => [scope, [ms * scale, ms]]),
      ...idle.map(({ label, ms }): [string, number[]] => [`(${label})`, [ms, ms]]),
    ],
    "The step",
  );
  const stepMs = steps.mean_ms ?? 0;
  return { ...root, totals: [stepMs, stepMs] };
}

function ScopeCard({ explanation }: { explanation: Explanation }) {
  const { scopes, steps, device, host } = explanation;
  const root = useMemo(() => stepTree(explanation), [explanation]);
  const describe = ({ totals: [width = 0, ms = 0] }: Scope) =>
    `${millis(ms)} (${percent(width / (steps.mean_ms ?? 1))})`;
  if (!scopes.some(({ self_ms }) => self_ms > 0)) return null;
  return (
    <Card
      title="Time by scope"
      hint={`On ${device} of ${host}. Parallel work adds up in the times, and not in the shares. Click to zoom.`}
    >
      <Flame root={root} colourOf={({ name }) => fillFor(name)} describe={describe} />
    </Card>
  );
}

export function OpLinks({ row, label }: { row: Row; label: string }) {
  return (
    <>
      <EventsLink rowKey={String(row.key)} label={label} />
      {row.in_graph && <GraphLink programId={String(row.program_id)} node={label} />}
    </>
  );
}

function TableCard({ explanation }: { explanation?: Explanation }) {
  const page = usePage();
  const { run, host } = page;
  const offered = opTablesOf(page, explanation, host);
  const id = chosen(useAddress().table, offered);
  const { title = "", tool = "", params, name = "" } = OP_TABLES[id] ?? {};
  const ops = useLoad(() => table(run, tool, { ...params, host }), [run, host, id]);
  const tabs = (
    <Segments
      label="Table"
      value={id}
      options={offered}
      labelOf={(each) => OP_TABLES[each]?.title ?? each}
      onChoose={(table) => amend({ table })}
    />
  );
  const extent = params
    ? `A mean step on ${explanation?.device}, with like layers and parallel work added up.`
    : "The whole capture, on all devices.";
  return (
    <Card title={title} hint={`${extent} Click a row for more.`} controls={tabs}>
      <Answered
        from={ops}
        unless={({ rows }) => rows.length === 0 && "The capture has no such ops"}
      >
        {(rows) => (
          <DataTable
            name={id}
            table={rows}
            actions={(row) => <OpLinks row={row} label={String(row[name])} />}
          />
        )}
      </Answered>
    </Card>
  );
}

export function OpsPage({ run, host, whole }: PageProps) {
  const explained = useLoad(
    async () => (whole ? (await explanationOf(run, { host })).value : null),
    [run, host],
  );
  return (
    <Loaded from={explained}>
      {(explanation) => (
        <>
          {explanation && <ScopeCard explanation={explanation} />}
          <TableCard explanation={explanation ?? undefined} />
        </>
      )}
    </Loaded>
  );
}
