// The overview's cards on single steps, and on how steps differ.

import { useMemo } from "preact/hooks";
import { type ComparedStep, type Explanation, stepsOf } from "../data/explain";
import { numberColumn, type Table, textColumn } from "../data/table";
import { go, pageAddress, useAddress } from "../ui/address";
import { Bars } from "../ui/bars";
import { partColour } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { millis, percent, signed, titled } from "../ui/format";
import { Card, Link } from "../ui/parts";
import { Picker } from "../ui/picker";
import { StepChart } from "../ui/step_chart";
import { MomentLink } from "./links";
import { usePage } from "./page";

const explainStep = (step: string) => go(pageAddress("overview", { step }));

export function StepsCard({ of }: { of: Explanation }) {
  const { step = "" } = useAddress();
  const steps = stepsOf(of);
  const names = useMemo(() => ["", ...new Set(steps.map(({ name }) => name))], [steps]);
  if (steps.length === 0) return null;
  return (
    <Card
      title="Step times"
      hint="Click a step to have it explained."
      controls={
        <Picker
          label="Step"
          value={step}
          options={names}
          labelOf={(name) => name || "All"}
          onChoose={explainStep}
        />
      }
    >
      <StepChart
        parts={of.parts}
        steps={steps}
        chosen={step || undefined}
        onChoose={({ name }) => explainStep(name)}
      />
    </Card>
  );
}

function againstMedian({ extra_ms: extra, median_ms: median, where, where_ms }: ComparedStep) {
  const cause = extra > 0 && where ? ` Of that, ${millis(where_ms)} is in ${where}.` : "";
  return `${signed(extra, millis)} against the median step of ${millis(median)}.${cause}`;
}

interface ChosenProps {
  all: Explanation;
  step: string;
  kind: string;
  explained?: Explanation;
  /** Otherwise a report has only the step's parts. */
  isHeld: boolean;
}

/** Says which steps the page is of. */
export function ChosenSteps({ all, step: name, kind, explained, isHeld }: ChosenProps) {
  const step = stepsOf(all).find((each) => each.name === name);
  const compared = explained?.steps.chosen?.against_median;
  const links = (
    <p class="links">
      {step && (
        <MomentLink host={all.host} startMs={step.start_ms} endMs={step.start_ms + step.ms}>
          Show this step in the timeline
        </MomentLink>
      )}
      <Link to={pageAddress("overview")}>Back to all steps</Link>
    </p>
  );
  const bars = all.parts.flatMap(({ name, label }) => {
    const length = step?.parts[name];
    return length ? [{ label: titled(label), length, colour: partColour(name) }] : [];
  });
  return (
    <Card title={name ? `Only step ${name}` : `Only steps of the kind ${kind}`} controls={links}>
      {compared && <p>{againstMedian(compared)}</p>}
      {!isHeld && step && (
        <>
          <p>It takes {millis(step.ms)}. The report has its parts, but no findings of its own.</p>
          <Bars whole={step.ms} bars={bars} />
        </>
      )}
    </Card>
  );
}

export function KindsCard({ of: { steps } }: { of: Explanation }) {
  const { run, host } = usePage();
  const table = useMemo((): Table => {
    const rows = steps.kinds.map(({ work, ...kind }) => ({ ...kind, mfu: work.mfu }));
    const columns = [
      textColumn("name", "Kind"),
      numberColumn("count", "Steps"),
      numberColumn("share", "Share of the time", percent),
      numberColumn("mean_ms", "Mean (ms)"),
      numberColumn("median_ms", "Median (ms)"),
      numberColumn("p99_ms", "99th percentile (ms)"),
      numberColumn("batch_size", "Batch size"),
      numberColumn("tokens_per_s", "Tokens a second"),
      numberColumn("mfu", "MFU", percent),
    ];
    return { columns, rows };
  }, [steps]);
  if (steps.kinds.length < 2 && !steps.kinds[0]?.tokens_per_s) return null;
  const canChoose = steps.kinds.every(({ name }) => run.holds("explain", { host, kind: name }));
  return (
    <Card title="Kinds of step" hint={canChoose ? "Click a kind to have it explained." : ""}>
      <DataTable
        name="kinds"
        table={table}
        onRow={
          canChoose ? ({ name }) => go(pageAddress("overview", { kind: `${name}` })) : undefined
        }
      />
    </Card>
  );
}

export function OutliersCard({ of: { steps } }: { of: Explanation }) {
  const table = useMemo((): Table => {
    const columns = [
      textColumn("name", "Step"),
      numberColumn("ms", "Time (ms)"),
      numberColumn("extra_ms", "Over the median (ms)"),
      textColumn("where", "Mostly in"),
      numberColumn("where_ms", "There (ms)"),
    ];
    return { columns, rows: steps.outliers.map((step) => ({ ...step })) };
  }, [steps]);
  if (steps.outliers.length + steps.periodic.length === 0) return null;
  return (
    <Card title="Slow steps" hint="Far slower than the median of their kind.">
      {steps.periodic.map((typical) => (
        <p key={typical.name}>
          One step in {typical.period}: {againstMedian(typical)}
        </p>
      ))}
      {steps.outliers.length > 0 && (
        <DataTable
          name="outliers"
          table={table}
          visibleRows={6}
          onRow={({ name }) => explainStep(String(name))}
        />
      )}
    </Card>
  );
}
