import { useEffect, useMemo } from "preact/hooks";
import type { Explanation, NamedTime, Part } from "../data/explain";
import { json, type Run } from "../data/source";
import { numberColumn, sumColumn, type Table, textColumn } from "../data/table";
import { amend, useAddress } from "../ui/address";
import { Bars } from "../ui/bars";
import { partColour } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { counted, millis, number, percent, signed, titled } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Card, Figure, NumberField } from "../ui/parts";
import { Picker } from "../ui/picker";
import type { PageProps } from "./page";

const MOST_SCOPES = 500;
const MOST_PLACES = 10;

interface Prediction {
  recorded_ms: number;
  predicted_ms: number;
  saving_ms: number;
  replay_error: number;
  replayed_steps: number;
  replayed_hosts: number;
  changes: { what: string; factor: number; meaning?: string }[];
  parts: (Part & { ms: number; recorded_ms: number })[];
  critical_path: { places: { host: string; part: string; where: string; ms: number }[] };
}

/** `what` is as the tool whatif takes it, such as "kind:matmul". */
interface Change {
  what: string;
  factor: number;
}

const textOf = ({ what, factor }: Change) => `${what}=${factor}`;

/** In the address each change has a line. */
function parseChanges(text: string): Change[] {
  return text.split("\n").map((line) => {
    const equals = line.lastIndexOf("=");
    return { what: line.slice(0, equals), factor: Number(line.slice(equals + 1)) };
  });
}

/** The label of each thing that can be scaled. A report has only its findings' fixes. */
function subjectsOf(run: Run, { findings, parts, work, scopes }: Explanation): Map<string, string> {
  const subjects = new Map<string, string>();
  for (const [i, { kind, where, saving_ms_per_step: saving }] of findings.entries()) {
    const what = `finding:${i + 1}`;
    if (typeof saving === "number" && run.holds("whatif", { scale: textOf({ what, factor: 0 }) })) {
      subjects.set(what, `Finding ${i + 1}, ${titled(kind).toLowerCase()}: ${where}`);
    }
  }
  if (!run.isLive) return subjects;
  const add = (prefix: string, times: (NamedTime & { label?: string })[]) => {
    // The tool would read an equals sign as the start of the factor.
    for (const { name, label, ms } of times.filter((it) => it.ms > 0 && !/[=\n]/.test(it.name))) {
      subjects.set(`${prefix}:${name}`, `${titled(prefix)}: ${label ?? name} (${millis(ms)})`);
    }
  };
  add("kind", work.kinds ?? []);
  add("part", parts);
  const named = scopes.filter(({ scope }) => scope !== "(no scope)").sort((a, b) => b.ms - a.ms);
  add(
    "scope",
    named.slice(0, MOST_SCOPES).map(({ scope, ms }) => ({ name: scope, ms })),
  );
  return subjects;
}

/** A finding is fixed, and anything else is made twice as fast. */
const usualChange = (what: string) => ({ what, factor: what.startsWith("finding:") ? 0 : 0.5 });

function Changes(props: { changes: Change[]; subjects: Map<string, string>; isLive: boolean }) {
  const { changes, subjects, isLive } = props;
  const options = useMemo(() => [...subjects.keys()], [subjects]);
  const set = (next: Change[]) => amend({ scale: next.map(textOf).join("\n") });
  const unused = options.find((what) => !changes.some((change) => change.what === what));
  const line = (change: Change, i: number) => (
    <div key={i} class="toolbar">
      <Picker
        label="Change"
        value={change.what}
        options={options}
        labelOf={(what) => subjects.get(what) ?? what}
        onChoose={(what) => set(changes.with(i, usualChange(what)))}
      />
      {isLive && (
        <NumberField
          label="Factor"
          value={change.factor}
          allowsZero
          onChange={(factor = 1) => set(changes.with(i, { ...change, factor }))}
        />
      )}
      {changes.length > 1 && (
        <button type="button" onClick={() => set(changes.toSpliced(i, 1))}>
          Remove
        </button>
      )}
    </div>
  );
  return (
    <Card
      title="What if"
      hint={
        isLive
          ? "A factor multiplies the time: 0.5 halves it, and 0 removes it."
          : "The fix of each finding."
      }
      controls={
        isLive &&
        unused && (
          <button type="button" onClick={() => set([...changes, usualChange(unused)])}>
            Add a change
          </button>
        )
      }
    >
      {changes.map(line)}
    </Card>
  );
}

function Predicted(props: { prediction: Prediction; subjects: Map<string, string> }) {
  const { prediction, subjects } = props;
  const { recorded_ms: recorded, predicted_ms: predicted, saving_ms: saving, changes } = prediction;
  const parts = useMemo((): Table => {
    const columns = [
      textColumn("label", "Part"),
      sumColumn("recorded_ms", "Recorded (ms)"),
      sumColumn("ms", "Predicted (ms)"),
      numberColumn("change", "Change (ms)", (ms) => signed(ms, number)),
    ];
    const rows = prediction.parts
      .filter(({ ms, recorded_ms }) => ms > 0 || recorded_ms > 0)
      .map((part) => ({ ...part, label: titled(part.label), change: part.ms - part.recorded_ms }));
    return { columns, rows };
  }, [prediction]);
  const places = prediction.critical_path.places
    .slice(0, MOST_PLACES)
    .map(({ host, part, where, ms }) => ({
      label: prediction.replayed_hosts > 1 ? `${where}, on ${host}` : where,
      length: ms,
      colour: partColour(part),
    }));
  return (
    <>
      <div class="figures">
        <Figure
          label="Recorded step"
          value={millis(recorded)}
          detail={`replaying ${counted(prediction.replayed_steps, "step")} unchanged errs by ${percent(Math.abs(prediction.replay_error))}`}
        />
        <Figure label="Predicted step" value={millis(predicted)} />
        <Figure
          label={saving < 0 ? "Costs" : "Saves"}
          value={millis(Math.abs(saving))}
          detail={`${percent(Math.abs(saving) / recorded)} of a step`}
        />
      </div>
      {changes.map(
        ({ what, factor, meaning }, i) =>
          meaning && (
            <p key={i} class="hint">
              {subjects.get(what) ?? what}, times {factor}: {meaning}.
            </p>
          ),
      )}
      <Card title="Where the step goes">
        <DataTable name="parts" table={parts} />
      </Card>
      <Card title="Critical path of the predicted step" hint="What would then set its length.">
        <Bars bars={places} whole={predicted} />
      </Card>
    </>
  );
}

export function WhatIfPage({ run, whole }: PageProps) {
  const { scale: asked } = useAddress();
  const subjects = useMemo(() => (whole ? subjectsOf(run, whole) : new Map()), [run, whole]);
  const first = whole?.do_first?.finding;
  const usual = subjects.has(`finding:${first}`) ? `finding:${first}` : [...subjects.keys()][0];
  const changes = asked ? parseChanges(asked) : [usualChange(usual ?? "part:compute")];
  const scale = changes.map(textOf).join(",");
  const answer = useLoad(() => json<Prediction>(run, "whatif", { scale }), [run, scale]);
  useEffect(() => {
    if (!asked) amend({ scale });
  }, [asked, scale]);
  return (
    <>
      <Changes changes={changes} subjects={subjects} isLive={run.isLive} />
      <Answered from={answer}>
        {(prediction) => <Predicted prediction={prediction} subjects={subjects} />}
      </Answered>
    </>
  );
}
