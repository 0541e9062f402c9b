// The overview of a run that has only the results that TensorFlow stored.

import { json } from "../data/source";
import { fromGviz, type Gviz } from "../data/table";
import { millis } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Card, Facts } from "../ui/parts";
import type { PageProps } from "./page";

const TEXTS = {
  device_type: "Device",
  device_core_count: "Cores",
  host_count: "Hosts",
  device_idle_time_percent: "The device idles",
  host_idle_time_percent: "The host idles",
};

const TIMES = {
  steptime_ms_average: "Mean step time",
  device_compute_time_ms_avg: "Computing on the device",
  host_compute_time_ms_avg: "Computing on the host",
  infeed_time_ms_avg: "Input",
  outfeed_time_ms_avg: "Output",
  compile_time_ms_avg: "Compiling",
  kernel_launch_time_ms_avg: "Launching",
  other_time_ms_avg: "Other",
};

function factsOf(tables: Gviz[]): [string, string][] {
  const stored: Record<string, string> = Object.assign(
    {},
    ...tables.map((table) => fromGviz(table).properties),
  );
  const known = (labels: Record<string, string>, format: (text: string) => string) =>
    Object.entries(labels).flatMap(([key, label]): [string, string][] =>
      stored[key] ? [[label, format(stored[key])]] : [],
    );
  const hasSteps = Number(stored.steptime_ms_average) > 0;
  return [...known(hasSteps ? TIMES : {}, (ms) => millis(Number(ms))), ...known(TEXTS, String)];
}

export function StoredOverviewPage({ run, host }: PageProps) {
  const answer = useLoad(() => json<Gviz[]>(run, "overview_page", { host }), [run, host]);
  return (
    <Answered from={answer}>
      {(tables) => (
        <Card title="Stored results" hint="The run has no events, and so no findings.">
          <Facts facts={factsOf(tables)} />
        </Card>
      )}
    </Answered>
  );
}
