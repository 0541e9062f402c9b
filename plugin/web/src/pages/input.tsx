import { useMemo } from "preact/hooks";
import { type Explanation, type HostSteps, partMs } from "../data/explain";
import { type Row, table } from "../data/table";
import { heat } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { Diagram, type Drawing } from "../ui/diagram";
import { counted, largest, micros, millis, percent } from "../ui/format";
import { Answered, Loaded, useLoad } from "../ui/loading";
import { Card, Figure, Legend } from "../ui/parts";
import { FindingsCard } from "./findings";
import { MindDataCard } from "./minddata";
import { hostExplanation, hostParam, type PageProps, usePage } from "./page";

const hasFinding = ({ findings }: Explanation, ...kinds: string[]) =>
  findings.some(({ kind }) => kinds.includes(kind));

/** The host shown then waits for its peer, and not for input. */
function starvingStraggler({ findings, hosts }: Explanation): string | undefined {
  const isStarving = ({ name, steps }: HostSteps) => {
    const inputMs = steps.reduce((sum, { parts }) => sum + (parts.input ?? 0), 0) / steps.length;
    return findings.some(
      ({ kind, evidence, lost_ms_per_step: lost }) =>
        kind === "straggler" && evidence.host === name && lost && inputMs >= lost / 2,
    );
  };
  return hosts.find(isStarving)?.label;
}

function verdictOf(explanation: Explanation): [verdict: string, reason: string] {
  if (hasFinding(explanation, "input_bound")) return ["No", "the steps wait for their batches"];
  const starving = starvingStraggler(explanation);
  if (starving) return ["No", `${starving} waits for its batches, and the others wait for it`];
  if (explanation.steps.count === 0) return ["Unknown", "the capture has no steps"];
  if (hasFinding(explanation, "unexplained_idle", "capture_problem")) {
    return ["Unknown", "no long wait for input shows, but the capture is incomplete"];
  }
  if (hasFinding(explanation, "host_bound", "straggler")) {
    return [
      "Yes, as far as it shows",
      "the steps wait for something that is not known as a loader",
    ];
  }
  return ["Yes", "no step waits notably long for its batch"];
}

function Verdict({ explanation }: { explanation: Explanation }) {
  const [verdict, reason] = verdictOf(explanation);
  const stepMs = explanation.steps.mean_ms;
  const part = (label: string, name: string) => {
    const ms = partMs(explanation, name);
    return stepMs ? (
      <Figure label={label} value={millis(ms)} detail={`${percent(ms / stepMs)} of a step`} />
    ) : null;
  };
  const kinds = ["input_bound", "blocking_copy"];
  if (!hasFinding(explanation, "input_bound"))
    kinds.push("unexplained_idle", "capture_problem", "host_bound", "straggler");
  return (
    <>
      <div class="figures">
        <Figure label="Input keeps up" value={verdict} detail={reason} />
        {part("Waiting for input", "input")}
        {partMs(explanation, "copy") > 0 && part("Copies to and from the device", "copy")}
      </div>
      <FindingsCard of={explanation} kinds={kinds} />
    </>
  );
}

/** A stage is slow only if the steps wait notably, and most of all for it. */
function stageDrawing(stages: Row[], isInputBound: boolean): Drawing {
  const longestMs = isInputBound ? largest(stages.map(({ waited_ms }) => Number(waited_ms))) : 0;
  const nodes = stages.map(({ path, name, calls, time_us, ops, waited_ms }) => {
    const isSlow = longestMs > 0 && waited_ms === longestMs;
    const lines = [
      name,
      calls && `${counted(Number(calls), "call")} of ${micros(Number(time_us) / Number(calls))}`,
      ops,
      isSlow && `costs ${millis(longestMs)} a step`,
    ];
    return {
      id: String(path),
      lines: lines.filter(Boolean).map(String),
      colour: heat(isSlow ? 1 : 0),
      isMarked: isSlow,
    };
  });
  const edges = stages.map(({ path, consumer }) => ({ from: String(path), to: String(consumer) }));
  return { nodes, edges, direction: "LR" };
}

function Stages({ stages, isInputBound }: { stages: Row[]; isInputBound: boolean }) {
  const drawing = useMemo(() => stageDrawing(stages, isInputBound), [stages, isInputBound]);
  if (stages.length === 0) return null;
  return (
    <Card
      title="tf.data pipeline"
      hint="Data flows to the right. A call's time includes its wait for the stages before."
    >
      <Diagram drawing={drawing} />
      {drawing.nodes.some((node) => node.isMarked) && (
        <Legend items={[{ label: "The slow stage", colour: heat(1) }]} />
      )}
    </Card>
  );
}

function TfDataCard({ host, isInputBound }: { host: string; isInputBound: boolean }) {
  const { run } = usePage();
  const answer = useLoad(() => table(run, "page:input_stages", { host }), [run, host]);
  return (
    <Answered from={answer}>
      {({ rows }) => <Stages stages={rows} isInputBound={isInputBound} />}
    </Answered>
  );
}

function InputOpsCard({ isStored }: { isStored: boolean }) {
  const { run, host } = usePage();
  const answer = useLoad(() => table(run, "page:input_ops", { host }), [run, host]);
  return (
    <Answered from={answer}>
      {(ops) =>
        (isStored || ops.rows.length > 0) && (
          <Card
            title="Input ops"
            hint="Over the whole capture, whether or not a step waits for them."
          >
            {isStored && <p>{ops.properties?.input_conclusion}</p>}
            {ops.rows.length > 0 && <DataTable name="input" table={ops} visibleRows={10} />}
          </Card>
        )
      }
    </Answered>
  );
}

export function InputPage(props: PageProps) {
  const { run, tools } = props;
  const explained = useLoad(() => hostExplanation(props), [run, props.host]);
  const show = (explanation: Explanation | null) => {
    const host = props.host || hostParam(props, explanation?.host ?? props.hosts[0] ?? "");
    const has = (tool: string, asked: string, of: string) =>
      tools.includes(tool) && run.holds(asked, { host: of });
    return (
      <>
        {explanation && <Verdict explanation={explanation} />}
        {explanation && has("tf_data_bottleneck_analysis", "page:input_stages", host) && (
          <TfDataCard host={host} isInputBound={hasFinding(explanation, "input_bound")} />
        )}
        {has("minddata_pipeline", "minddata_pipeline", host) && (
          <MindDataCard run={run} host={host} />
        )}
        {has("input_pipeline_analyzer", "page:input_ops", props.host) && (
          <InputOpsCard isStored={!explanation} />
        )}
      </>
    );
  };
  return <Loaded from={explained}>{show}</Loaded>;
}
