import { useMemo } from "preact/hooks";
import { json, type Run } from "../data/source";
import { fromGviz, type Gviz, leading, type Row, type Table, tables } from "../data/table";
import { amend, useAddress } from "../ui/address";
import { heat } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { Diagram, type Drawing } from "../ui/diagram";
import { micros, percent } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Card, chosen, Facts, Legend, Select } from "../ui/parts";
import { MindDataCard } from "./minddata";
import type { PageProps } from "./page";

const ENTITIES: Record<string, string> = { lt: "<", gt: ">", quot: '"', "#39": "'", amp: "&" };
/** Of an iterator's type: 0 is neither. */
const [BLOCKING, BOTTLENECK] = [1, 2];

/** For XProf's pages, some cells are HTML. Here they become lines of plain text. */
function linesOf(html: unknown): string[] {
  return String(html ?? "")
    .split(/<br\s*\/?>/)
    .map((line) =>
      line.replace(/<[^>]*>/g, "").replace(/&([#\w]+);/g, (all, name) => ENTITIES[name] ?? all),
    );
}

const pipelineOf = (row: Row) => `${row.host} ${row.input_pipeline}`;

/** The iterators of a pipeline's slowest call. */
function iteratorDrawing(graphs: Gviz, pipeline: string): Drawing {
  const nameColumn = graphs.cols?.findIndex(({ id }) => id === "name") ?? 0;
  const rows = fromGviz(graphs)
    .rows.map((row, i): Row => ({ ...row, label: graphs.rows?.[i]?.c[nameColumn]?.f }))
    .filter((row) => pipelineOf(row) === pipeline && row.rank === 0);
  const nodes = rows.map((row) => ({
    id: String(row.name),
    lines: linesOf(row.label).filter((line) => !line.startsWith("Start Time")),
    colour: heat(row.type === BOTTLENECK ? 1 : row.type === BLOCKING ? 0.3 : 0),
    isMarked: row.type === BOTTLENECK,
  }));
  return {
    nodes,
    edges: rows.map((row) => ({ from: String(row.name), to: String(row.parent) })),
    direction: "LR",
  };
}

function TfData({ answer: [graphs = {}, , bottlenecks = {}] }: { answer: Gviz[] }) {
  const slow = fromGviz(bottlenecks).rows;
  const pipelines = [...new Set([...slow, ...fromGviz(graphs).rows].map(pipelineOf))];
  const pipeline = chosen(useAddress().pipeline, pipelines);
  const drawing = useMemo(() => iteratorDrawing(graphs, pipeline), [graphs, pipeline]);
  const cause = slow.find((row) => pipelineOf(row) === pipeline);
  return (
    <Card
      title="tf.data pipeline"
      hint="Its slowest call. Data flows to the right."
      controls={
        <Select
          label="Pipeline"
          value={pipeline}
          options={pipelines}
          onChoose={(pipeline) => amend({ pipeline })}
        />
      }
    >
      <Diagram drawing={drawing} />
      <Legend
        items={[
          { label: "The slow stage", colour: heat(1) },
          { label: "Was waited for", colour: heat(0.3) },
          { label: "Ran ahead", colour: heat(0) },
        ]}
      />
      {cause && (
        <Facts
          facts={[
            ["Slowest call", micros(Number(cause.max_latency))],
            ["Slow stage", linesOf(cause.bottleneck).join(" · ")],
            ["What to try", linesOf(cause.suggestion).join(" ")],
          ]}
        />
      )}
    </Card>
  );
}

function TfDataCard({ run, host }: { run: Run; host: string }) {
  const answer = useLoad(
    () => json<Gviz[]>(run, "tf_data_bottleneck_analysis", { host }),
    [run, host],
  );
  return (
    <Answered
      from={answer}
      unless={([graphs]) =>
        !graphs?.rows?.length && "No whole call of a tf.data pipeline was recorded"
      }
    >
      {(value) => <TfData answer={value} />}
    </Answered>
  );
}

function inputOps(all: Table[]): Table | undefined {
  const ops = all.find(({ columns }) => columns.some(({ id }) => id === "opName"));
  if (!ops?.rows.length) return undefined;
  const columns = ops.columns.map((each) =>
    each.id.endsWith("Percent") ? { ...each, format: percent } : each,
  );
  return leading({ ...ops, columns }, ["opName", "selfTimeInMs", "selfTimeInPercent", "category"]);
}

export function InputPage({ run, host, tools }: PageProps) {
  const analysis = useLoad(async () => {
    const { value, notes } = await tables(run, "input_pipeline_analyzer", { host });
    return {
      value: { verdict: value[1]?.properties?.input_conclusion, ops: inputOps(value) },
      notes,
    };
  }, [run, host]);
  return (
    <>
      {tools.includes("tf_data_bottleneck_analysis") && <TfDataCard run={run} host={host} />}
      {tools.includes("minddata_pipeline") && <MindDataCard run={run} host={host} />}
      <Answered from={analysis}>
        {({ verdict, ops }) => (
          <Card title="Waiting for input">
            <p>{verdict}</p>
            {ops && <DataTable name="input" table={ops} visibleRows={10} />}
          </Card>
        )}
      </Answered>
    </>
  );
}
