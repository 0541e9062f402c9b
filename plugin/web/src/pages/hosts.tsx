import { useMemo } from "preact/hooks";
import { type Explanation, explanationOf, type HostSteps, type Step } from "../data/explain";
import { numberColumn, type Row, type Table, textColumn } from "../data/table";
import { amend, pageAddress, useAddress } from "../ui/address";
import { heat } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { largest, number, titled, UNKNOWN } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Card, chosen, Legend, Link, Select } from "../ui/parts";
import { FindingsCard } from "./findings";
import { MomentLink } from "./links";
import { type PageProps, usePage } from "./page";

const MOST_STEPS = 60;
const MOST_HOSTS = 128;
/** A difference of this share of the step gets the full colour. */
const FULL_COLOUR_SHARE = 1 / 3;

type Measure = (step: Step) => number;

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? 0) + (sorted[sorted.length >> 1] ?? 0)) / 2;
}

/** The job's first steps, each with that of every host that has it. */
function pairedSteps(hosts: HostSteps[]): (Step | undefined)[][] {
  const byPosition = hosts.map(({ steps }) => new Map(steps.map((step) => [step.job_step, step])));
  const positions = new Set(hosts.flatMap(({ steps }) => steps.flatMap((it) => it.job_step ?? [])));
  return [...positions]
    .sort((a, b) => a - b)
    .slice(0, MOST_STEPS)
    .map((position) => byPosition.map((steps) => steps.get(position)));
}

/** The medians are over all hosts, though only those at the positions `shown` get a row. */
function Grid({
  hosts,
  shown,
  measure,
}: {
  hosts: HostSteps[];
  shown: number[];
  measure: Measure;
}) {
  const columns = pairedSteps(hosts).map((steps) => {
    const present = steps.filter((step) => step !== undefined);
    const fullMs = FULL_COLOUR_SHARE * largest(present.map(({ ms }) => ms)) || 1;
    return { label: present[0]?.name, steps, usualMs: median(present.map(measure)), fullMs };
  });
  const cells = (host: string, position: number) =>
    columns.map(({ steps: { [position]: step }, usualMs, fullMs }, i) => {
      if (!step) return <td key={i}>{UNKNOWN}</td>;
      const text = number(measure(step));
      return (
        <td key={i} class="heat" style={{ background: heat((measure(step) - usualMs) / fullMs) }}>
          <MomentLink
            host={host}
            startMs={step.start_ms}
            endMs={step.start_ms + step.ms}
            otherwise={text}
          >
            {text}
          </MomentLink>
        </td>
      );
    });
  return (
    <div class="host-grid">
      <table>
        <thead>
          <tr>
            <th>Step</th>
            {columns.map(({ label }, i) => (
              <th key={i}>{label}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((position) => (
            <tr key={position}>
              <th scope="row">{hosts[position]?.label}</th>
              {cells(hosts[position]?.name ?? "", position)}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function hostTable(hosts: HostSteps[]): Table {
  const columns = [
    textColumn("label", "Host"),
    numberColumn("mean_ms", "Mean step time (ms)"),
    numberColumn("held_up_ms_per_step", "Held others up, per step (ms)"),
    numberColumn("waited_ms_per_step", "Waited for others, per step (ms)"),
    textColumn("device", "Busiest device"),
  ];
  return { columns, rows: hosts.map(({ steps: _, ...row }) => row) };
}

function Hosts({ explanation }: { explanation: Explanation }) {
  const { run } = usePage();
  const { hosts, parts } = explanation;
  const measures = new Map<string, Measure>([
    [
      "Time outside communication",
      (step) => step.ms - (step.parts.communication ?? 0) - (step.parts.waiting_for_peers ?? 0),
    ],
    ["Step time", (step) => step.ms],
  ]);
  for (const { name, label } of parts) {
    const occurs = hosts.some((host) => host.steps.some((step) => step.parts[name]));
    if (occurs) measures.set(titled(label), (step) => step.parts[name] ?? 0);
  }
  const options = [...measures.keys()];
  const measure = chosen(useAddress().measure, options);
  const heldUp = (position: number) => hosts[position]?.held_up_ms_per_step ?? 0;
  const meanMs = (position: number) => hosts[position]?.mean_ms ?? 0;
  const shown = [...hosts.keys()];
  if (shown.length > MOST_HOSTS) {
    shown.sort((a, b) => heldUp(b) - heldUp(a) || meanMs(b) - meanMs(a)).splice(MOST_HOSTS);
  }
  const limits = [
    "In milliseconds.",
    hosts.some(({ steps }) => steps.length > MOST_STEPS) && `The first ${MOST_STEPS} steps.`,
    hosts.length > MOST_HOSTS && `The ${MOST_HOSTS} hosts that hold others up most.`,
  ];
  const table = useMemo(() => hostTable(hosts), [hosts]);
  const link = ({ name }: Row) =>
    run.holds("explain", { host: String(name) }) && (
      <Link to={pageAddress("overview", { host: String(name) })}>Explain this host</Link>
    );
  return (
    <>
      <FindingsCard of={explanation} kinds={["straggler"]} />
      <Card
        title="Hosts by step"
        hint={limits.filter(Boolean).join(" ")}
        controls={
          <Select
            label="Show"
            value={measure}
            options={options}
            onChoose={(measure) => amend({ measure })}
          />
        }
      >
        <Grid hosts={hosts} shown={shown} measure={measures.get(measure) ?? ((step) => step.ms)} />
        <Legend
          items={[
            { label: "Less than the step's median host", colour: heat(-1) },
            { label: "More", colour: heat(1) },
          ]}
        />
      </Card>
      <Card title="Hosts">
        <DataTable name="hosts" table={table} visibleRows={12} actions={link} />
      </Card>
    </>
  );
}

export function HostsPage({ run }: PageProps) {
  const answer = useLoad(() => explanationOf(run), [run]);
  return (
    <Answered from={answer} unless={({ steps }) => steps.count === 0 && "The capture has no steps"}>
      {(explanation) => <Hosts explanation={explanation} />}
    </Answered>
  );
}
