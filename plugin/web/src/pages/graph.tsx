import { useMemo } from "preact/hooks";
import { type GraphNode, type Program, ProgramGraph, programsFor } from "../data/programs";
import { json } from "../data/source";
import { amend, go, pageAddress, picked, useAddress } from "../ui/address";
import { heat } from "../ui/colours";
import { Diagram, type Drawing } from "../ui/diagram";
import { counted, largest, micros } from "../ui/format";
import { Answered, Empty, Loaded, useLoad } from "../ui/loading";
import { Card, chosen, Facts, Legend, Link, Select } from "../ui/parts";
import { Picker } from "../ui/picker";
import { hostParam, type PageProps, usePage } from "./page";

const REACHES = ["2", "1", "3", "5"];

/** To an op of a table. That of all hosts has the first one's ids of programs. */
export function GraphLink({ programId, node }: { programId: string; node: string }) {
  const page = usePage();
  const host = page.host || hostParam(page, page.hosts[0] ?? "");
  const programs = useLoad(
    async () =>
      page.tools.includes("graph_viewer") ? programsFor(page.run, "page:graph", host) : [],
    [page.run, host],
  );
  if (!programs.value && !programs.error) return <span class="loading" />;
  const module = programs.value?.find(({ id }) => id === programId)?.name;
  if (module === undefined) return null;
  return <Link to={pageAddress("graph", { host, module, node })}>Show in the graph</Link>;
}

function drawingOf(graph: ProgramGraph, centre: number, reach: number) {
  const shown = graph.around(centre, reach);
  const longest = largest([...shown].map((index) => graph.nodes[index]?.us ?? 0));
  const drawing: Drawing = { nodes: [], edges: [], direction: "TB" };
  for (const [index, { name, op, shape, us, inputs }] of graph.nodes.entries()) {
    if (!shown.has(index)) continue;
    const hidden = graph.neighbours(index).filter((other) => !shown.has(other)).length;
    const more = hidden > 0 ? `+ ${counted(hidden, "neighbour")}` : "";
    drawing.nodes.push({
      id: name,
      lines: [name, us === undefined ? op : `${op} · ${micros(us)}`, shape, more].filter(Boolean),
      colour: heat((us ?? 0) / (longest || 1)),
      isMarked: index === centre,
    });
    for (const input of inputs)
      drawing.edges.push({ from: graph.nodes[input]?.name ?? "", to: name });
  }
  return { drawing, longest };
}

function NodeFacts({ op, shape, scope, source, us, attributes }: GraphNode) {
  const time = us === undefined ? "" : `${micros(us)} over the capture`;
  const own = Object.entries({ Op: op, Time: time, Shape: shape, Scope: scope, Source: source });
  return <Facts facts={[...own, ...attributes].filter(([, value]) => value)} />;
}

/** Costliest first. Without times, those that compute come before parameters and tuples. */
function byCost(nodes: GraphNode[]): GraphNode[] {
  const computes = ({ inputs, gathers }: GraphNode) => Number(inputs.length > 0 && !gathers);
  return nodes.toSorted((a, b) => (b.us ?? 0) - (a.us ?? 0) || computes(b) - computes(a));
}

function Neighbourhood({ nodes, module }: { nodes: GraphNode[]; module: string }) {
  const address = useAddress();
  const graph = useMemo(() => new ProgramGraph(nodes), [nodes]);
  const ranked = useMemo(() => new Map(byCost(nodes).map((node) => [node.name, node])), [nodes]);
  const names = useMemo(() => [...ranked.keys()], [ranked]);
  const name = chosen(address.node, names);
  const reach = chosen(address.reach, REACHES);
  const centre = ranked.get(name);
  const { drawing, longest } = useMemo(
    () => drawingOf(graph, centre ? nodes.indexOf(centre) : 0, Number(reach)),
    [graph, centre, reach],
  );
  const open = (node: string) => go(pageAddress("graph", { ...picked(["reach"]), module, node }));
  const labelOf = (each: string) => {
    const us = ranked.get(each)?.us;
    return us === undefined ? each : `${each} · ${micros(us)}`;
  };
  const controls = (
    <>
      <Picker label="Node" value={name} options={names} labelOf={labelOf} onChoose={open} />
      <Select
        label="Reach"
        value={reach}
        options={REACHES.toSorted()}
        labelOf={(edges) => counted(Number(edges), "edge")}
        onChoose={(reach) => amend({ reach })}
      />
    </>
  );
  return (
    <Card title={name} hint="Click a node to centre it." controls={controls}>
      {address.node && address.node !== name && (
        <p class="notice amiss">The program has no node of its own named {address.node}.</p>
      )}
      <Diagram drawing={drawing} onOpen={open} />
      {longest > 0 && (
        <Legend
          items={[
            { label: "No recorded time", colour: heat(0) },
            { label: `${micros(longest)} over the capture`, colour: heat(1) },
          ]}
        />
      )}
      {centre && <NodeFacts {...centre} />}
    </Card>
  );
}

function Explorer({ programs }: { programs: Program[] }) {
  const { run, host } = usePage();
  const times = new Map(programs.map(({ name, us }) => [name, us]));
  const module = chosen(useAddress().module, [...times.keys()]);
  const graph = useLoad(
    () => json<GraphNode[]>(run, "page:graph", { host, module_name: module }),
    [run, host, module],
  );
  return (
    <>
      <div class="toolbar">
        <Picker
          label="Program"
          value={module}
          options={[...times.keys()]}
          labelOf={(name) => (times.get(name) ? `${name} · ${micros(times.get(name) ?? 0)}` : name)}
          onChoose={(module) => go(pageAddress("graph", { module }))}
        />
      </div>
      <Answered
        from={graph}
        unless={(nodes) => nodes.length === 0 && "The program has only constants"}
      >
        {(nodes) => <Neighbourhood nodes={nodes} module={module} />}
      </Answered>
    </>
  );
}

export function GraphPage({ run, host }: PageProps) {
  const programs = useLoad(() => programsFor(run, "page:graph", host), [run, host]);
  return (
    <Loaded from={programs}>
      {(all) =>
        all.length > 0 ? (
          <Explorer programs={all} />
        ) : (
          <Empty title="This host has no readable program" />
        )
      }
    </Loaded>
  );
}
