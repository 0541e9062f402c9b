import { useMemo } from "preact/hooks";
import type { Explanation, HostSteps, Step } from "../data/explain";
import { json } from "../data/source";
import { numberColumn, type Table, textColumn } from "../data/table";
import { momentAddress } from "../timeline/view";
import { amend, useAddress } from "../ui/address";
import { heat } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { Findings } from "../ui/findings";
import { largest, number, titled, UNKNOWN } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Card, chosen, Legend, Link, Select } from "../ui/parts";
import type { PageProps } from "./page";

const MOST_STEPS = 60;
const MOST_HOSTS = 128;
/** A difference of this share of the step gets the full colour. */
const FULL_COLOUR_SHARE = 1 / 3;

type Measure = (step: Step) => number;

function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? 0) + (sorted[sorted.length >> 1] ?? 0)) / 2;
}

/** Steps pair by name where every host's names are distinct, and otherwise by position. */
function columnsOf(hosts: HostSteps[]): [label: string, steps: (Step | undefined)[]][] {
  const byName = hosts.map(({ steps }) => new Map(steps.map((step) => [step.name, step])));
  if (hosts.every(({ steps }, i) => steps.length === byName[i]?.size)) {
    const names = [...new Set(byName.flatMap((steps) => [...steps.keys()]))].slice(0, MOST_STEPS);
    return names.map((name) => [name, byName.map((steps) => steps.get(name))]);
  }
  const length = Math.min(MOST_STEPS, largest(hosts.map(({ steps }) => steps.length)));
  return Array.from({ length }, (_, i) => [String(i + 1), hosts.map(({ steps }) => steps[i])]);
}

function Grid({ hosts, measure }: { hosts: HostSteps[]; measure: Measure }) {
  const columns = columnsOf(hosts).map(([label, steps]) => {
    const present = steps.filter((step) => step !== undefined);
    const fullMs = FULL_COLOUR_SHARE * largest(present.map(({ ms }) => ms)) || 1;
    return { label, steps, usualMs: median(present.map(measure)), fullMs };
  });
  const cells = (host: string, position: number) =>
    columns.map(({ label, steps: { [position]: step }, usualMs, fullMs }) =>
      step ? (
        <td key={label} style={{ background: heat((measure(step) - usualMs) / fullMs) }}>
          <Link to={momentAddress(step.start_ms, step.start_ms + step.ms, { host })}>
            {number(measure(step))}
          </Link>
        </td>
      ) : (
        <td key={label}>{UNKNOWN}</td>
      ),
    );
  return (
    <div class="host-grid">
      <table>
        <thead>
          <tr>
            <th>Step</th>
            {columns.map(({ label }) => (
              <th key={label}>{label}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {hosts.map(({ name }, position) => (
            <tr key={name}>
              <th scope="row">{name}</th>
              {cells(name, position)}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function hostTable(hosts: HostSteps[]): Table {
  const columns = [
    textColumn("name", "Host"),
    numberColumn("mean_ms", "Mean step time (ms)"),
    numberColumn("held_up_ms_per_step", "Held others up, per step (ms)"),
    numberColumn("waited_ms_per_step", "Waited for others, per step (ms)"),
    textColumn("device", "Busiest device"),
  ];
  return { columns, rows: hosts.map(({ steps: _, ...row }) => row) };
}

function Hosts({ hosts, parts, findings, steps }: Explanation) {
  const measures = new Map<string, Measure>([
    ["Time outside communication", (step) => step.ms - (step.parts.communication ?? 0)],
    ["Step time", (step) => step.ms],
  ]);
  for (const { name, label } of parts) {
    const occurs = hosts.some((host) => host.steps.some((step) => step.parts[name]));
    if (occurs) measures.set(titled(label), (step) => step.parts[name] ?? 0);
  }
  const options = [...measures.keys()];
  const measure = chosen(useAddress().measure, options);
  const heldUp = (host: HostSteps) => host.held_up_ms_per_step ?? 0;
  const shown =
    hosts.length > MOST_HOSTS
      ? hosts.toSorted((a, b) => heldUp(b) - heldUp(a)).slice(0, MOST_HOSTS)
      : hosts;
  const isCut = shown !== hosts || hosts.some((host) => host.steps.length > MOST_STEPS);
  const stragglers = findings.filter(({ kind }) => kind === "straggler");
  const table = useMemo(() => hostTable(hosts), [hosts]);
  return (
    <>
      {stragglers.length > 0 && (
        <Card title="Stragglers">
          <Findings findings={stragglers} stepMs={steps.mean_ms ?? 0} />
        </Card>
      )}
      <Card
        title="Hosts by step"
        hint={`In milliseconds. ${isCut ? `At most ${MOST_STEPS} steps, of the ${MOST_HOSTS} hosts that hold others up most.` : ""}`}
        controls={
          <Select
            label="Show"
            value={measure}
            options={options}
            onChoose={(measure) => amend({ measure })}
          />
        }
      >
        <Grid hosts={shown} measure={measures.get(measure) ?? ((step) => step.ms)} />
        <Legend
          items={[
            { label: "Less than the step's median host", colour: heat(-1) },
            { label: "More", colour: heat(1) },
          ]}
        />
      </Card>
      <Card title="Hosts">
        <DataTable name="hosts" table={table} visibleRows={12} />
      </Card>
    </>
  );
}

export function HostsPage({ run }: PageProps) {
  const answer = useLoad(() => json<Explanation>(run, "explain"), [run]);
  return (
    <Answered from={answer} unless={({ steps }) => steps.count === 0 && "The capture has no steps"}>
      {(explanation) => <Hosts {...explanation} />}
    </Answered>
  );
}
