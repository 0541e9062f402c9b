import { useMemo } from "preact/hooks";
import { json, type Params, type Run } from "../data/source";
import { type Row, table } from "../data/table";
import { amend, go, pageAddress, useAddress } from "../ui/address";
import { heat } from "../ui/colours";
import { Diagram, type Drawing } from "../ui/diagram";
import { counted, largest, micros } from "../ui/format";
import { Answered, Loaded, useLoad } from "../ui/loading";
import { Card, Facts, Legend, Select } from "../ui/parts";
import { ModuleSelect } from "./memory";
import type { PageProps } from "./page";

/** `xplainer report` stores the answers to the same parameters. */
const QUESTION = { type: "graph", format: "json", merge_fusion: "true", max_nodes: "150" };
const DEFAULT_REACH = "2";
const MOST_SUGGESTIONS = 20;

interface GraphNode {
  name: string;
  op: string;
  shape: string;
  scope: string;
  source: string;
  attributes: Record<string, string>;
  hidden_neighbours: number;
}

interface Excerpt {
  module: string;
  center?: string;
  nodes: GraphNode[];
  edges: { from: string; to: string }[];
}

interface TimedOp {
  name: string;
  /** Empty for a framework's op. */
  program: string;
  us: number;
}

/** Costliest first. */
async function timedOps(run: Run, tools: string[]): Promise<TimedOp[]> {
  const timed = (row: Row): TimedOp => ({
    name: String(row.hlo_op_name ?? row.operation),
    program: String(row.program_id ?? ""),
    us: Number(row.total_self_time),
  });
  const compiled = tools.includes("hlo_stats") ? (await table(run, "hlo_stats")).value.rows : [];
  return (
    compiled.length > 0 ? compiled : (await table(run, "framework_op_stats", {}, 1)).value.rows
  ).map(timed);
}

function ExcerptView({ excerpt, ops }: { excerpt: Excerpt; ops: TimedOp[] }) {
  const times = useMemo(() => {
    const inModule = ops.filter(
      ({ program }) => !program || excerpt.module.endsWith(`(${program})`),
    );
    return new Map(inModule.map(({ name, us }) => [name, us]));
  }, [excerpt, ops]);
  const longest = largest(excerpt.nodes.map(({ name }) => times.get(name) ?? 0));
  const drawing = useMemo((): Drawing => {
    const nodes = excerpt.nodes.map(({ name, op, shape, hidden_neighbours: hidden }) => {
      const us = times.get(name);
      const more = hidden > 0 ? `+ ${counted(hidden, "neighbour")}` : "";
      const lines = [name, us === undefined ? op : `${op} · ${micros(us)}`, shape, more].filter(
        Boolean,
      );
      return {
        id: name,
        lines,
        colour: heat((us ?? 0) / (longest || 1)),
        isMarked: name === excerpt.center,
      };
    });
    return { nodes, edges: excerpt.edges, direction: "TB" };
  }, [excerpt, times, longest]);
  const center = excerpt.nodes.find(({ name }) => name === excerpt.center);
  const facts =
    center &&
    Object.entries({
      Op: center.op,
      Shape: center.shape,
      Scope: center.scope,
      Source: center.source,
      ...center.attributes,
    });
  return (
    <Card
      title={excerpt.center ?? "The whole program"}
      hint={`In ${excerpt.module}. Click a node to centre it.`}
    >
      <Diagram
        drawing={drawing}
        onOpen={(node) => go(pageAddress("graph", { node, module: excerpt.module }))}
      />
      {longest > 0 && (
        <Legend
          items={[
            { label: "No recorded time", colour: heat(0) },
            { label: `${micros(longest)} over the capture`, colour: heat(1) },
          ]}
        />
      )}
      {facts && <Facts facts={facts.filter(([, value]) => value)} />}
    </Card>
  );
}

/** With nothing chosen, it shows the costliest compiled op. */
function question(
  { node = "", module = "", program = "", reach }: Partial<Params>,
  ops: TimedOp[],
): Params {
  const costliest = !node && !module && ops[0]?.program ? ops[0] : undefined;
  return {
    ...QUESTION,
    graph_width: reach || DEFAULT_REACH,
    module_name: module,
    node_name: costliest?.name ?? node,
    program_id: costliest?.program ?? program,
  };
}

function Explorer({ run, ops }: { run: Run; ops: TimedOp[] }) {
  const address = useAddress();
  const params = question(address, ops);
  const excerpt = useLoad(
    () => json<Excerpt>(run, "graph_viewer", params),
    [run, JSON.stringify(params)],
  );
  const suggestions = ops.slice(0, MOST_SUGGESTIONS);
  const choose = (node: string) => {
    const program = address.module ? "" : (ops.find(({ name }) => name === node)?.program ?? "");
    amend({ node, program });
  };
  return (
    <>
      <div class="toolbar">
        <ModuleSelect run={run} none="Any" />
        <label class="field">
          <span>Node</span>
          <input
            type="search"
            list="costly-ops"
            placeholder="A name"
            defaultValue={address.node}
            key={address.node}
            onChange={(event) => choose(event.currentTarget.value)}
          />
          <datalist id="costly-ops">
            {suggestions.map(({ name, program, us }) => (
              <option key={name + program} value={name} label={micros(us)} />
            ))}
          </datalist>
        </label>
        <Select
          label="Reach"
          value={address.reach || DEFAULT_REACH}
          options={["1", "2", "3", "5"]}
          labelOf={(edges) => counted(Number(edges), "edge")}
          onChoose={(reach) => amend({ reach })}
        />
      </div>
      <Answered from={excerpt}>{(value) => <ExcerptView excerpt={value} ops={ops} />}</Answered>
    </>
  );
}

export function GraphPage({ run, tools }: PageProps) {
  const ops = useLoad(() => timedOps(run, tools), [run]);
  return <Loaded from={ops}>{(value) => <Explorer run={run} ops={value} />}</Loaded>;
}
