import { useMemo } from "preact/hooks";
import type { Run } from "../data/source";
import { type Row, table } from "../data/table";
import { heat } from "../ui/colours";
import { Diagram, type Drawing } from "../ui/diagram";
import { counted, percent } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Card, Legend } from "../ui/parts";

const NEARLY_EMPTY = 0.1;

const usageOf = ({ output_queue_usage_rate: usage }: Row) =>
  typeof usage === "number" ? usage : undefined;
const isStarved = (stage: Row) => (usageOf(stage) ?? 1) < NEARLY_EMPTY;

function Stages({ stages }: { stages: Row[] }) {
  const drawing = useMemo((): Drawing => {
    const nodes = stages.map((stage) => {
      const usage = usageOf(stage);
      const isSlow =
        isStarved(stage) &&
        !stages.some((input) => input.parent_id === stage.op_id && isStarved(input));
      const queue = usage === undefined ? "queue not sampled" : `queue ${percent(usage)} full`;
      const lines = [
        `${stage.op_type} (${stage.op_id})`,
        counted(Number(stage.num_workers), "worker"),
        queue,
      ];
      return { id: String(stage.op_id), lines, colour: heat(isSlow ? 1 : 0), isMarked: isSlow };
    });
    const edges = stages.map((stage) => ({
      from: String(stage.op_id),
      to: String(stage.parent_id),
    }));
    return { nodes, edges, direction: "LR" };
  }, [stages]);
  return (
    <Card title="MindData pipeline" hint="Each stage fills a queue. Data flows to the right.">
      <Diagram drawing={drawing} />
      <Legend
        items={[
          {
            label: `Slow: its queue is under ${percent(NEARLY_EMPTY)} full, and none that feeds it is`,
            colour: heat(1),
          },
        ]}
      />
    </Card>
  );
}

export function MindDataCard({ run, host }: { run: Run; host: string }) {
  const answer = useLoad(() => table(run, "minddata_pipeline", { host }), [run, host]);
  return <Answered from={answer}>{({ rows }) => <Stages stages={rows} />}</Answered>;
}
