import { useMemo } from "preact/hooks";
import type { Change, Comparison } from "../data/explain";
import { json, type Run } from "../data/source";
import { numberColumn, type Table, textColumn } from "../data/table";
import { amend, useAddress } from "../ui/address";
import { heat } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { Findings } from "../ui/findings";
import { Flame, type Scope, scopeTree } from "../ui/flame";
import { bytes, counted, millis, number, percent, signed, titled } from "../ui/format";
import { Answered, Empty, Loaded, Notes, useLoad } from "../ui/loading";
import { Card, chosen, Figure, Legend, Segments, Select } from "../ui/parts";
import type { PageProps } from "./page";

type NamedChange = Change & { name: string };

function changeLists(comparison: Comparison): Record<string, NamedChange[]> {
  const parts = comparison.parts.filter((part) => part.base_ms > 0 || part.new_ms > 0);
  return {
    Scopes: comparison.changes.map((change) => ({ ...change, name: change.scope })),
    "Parts of the step": parts.map((part) => ({ ...part, name: titled(part.label) })),
    Ops: comparison.ops,
    Kernels: comparison.kernels,
    "Host functions": comparison.host_functions,
  };
}

function changeTable(changes: NamedChange[]): Table {
  const columns = [
    textColumn("name", "Name"),
    numberColumn("change", "Change (ms)", (ms) => signed(ms, number)),
    numberColumn("base_ms", "Base (ms)"),
    numberColumn("new_ms", "This run (ms)"),
  ];
  const rows = changes.map(({ name, base_ms, new_ms }) => ({
    name,
    base_ms,
    new_ms,
    change: new_ms - base_ms,
  }));
  return { columns, rows };
}

function ChangesCard({ comparison }: { comparison: Comparison }) {
  const lists = useMemo(() => changeLists(comparison), [comparison]);
  const options = Object.keys(lists).filter((title) => lists[title]?.length);
  const list = chosen(useAddress().list, options);
  const table = useMemo(() => changeTable(lists[list] ?? []), [lists, list]);
  return (
    <Card
      title="What changed"
      hint="Per step."
      controls={
        <Segments
          label="List"
          value={list}
          options={options}
          onChoose={(list) => amend({ list })}
        />
      }
    >
      <DataTable name="changes" table={table} visibleRows={10} />
    </Card>
  );
}

function FlameCard({ scopes }: Comparison) {
  // The longer of the two times is the width, so that work which went away still shows.
  const root = useMemo(
    () =>
      scopeTree(
        scopes.map(({ scope, base_self_ms: base, new_self_ms: now }) => [
          scope,
          [Math.max(base, now), base, now],
        ]),
      ),
    [scopes],
  );
  const colourOf = ({ totals: [, base = 0, now = 0] }: Scope) =>
    heat((now - base) / Math.max(base, now));
  const describe = ({ totals: [, base = 0, now = 0] }: Scope) => `${millis(base)} → ${millis(now)}`;
  if (!root.totals[0]) return null;
  return (
    <Card title="Change by scope" hint="Per step. Parallel work adds up. Click to zoom.">
      <Flame root={root} colourOf={colourOf} describe={describe} />
      <Legend
        items={[
          { label: "Faster than the base", colour: heat(-1) },
          { label: "Slower", colour: heat(1) },
        ]}
      />
    </Card>
  );
}

function Differences({ comparison }: { comparison: Comparison }) {
  const {
    verdict,
    step_ms: ms,
    change_percent,
    noise_ms,
    steps,
    peak_memory_bytes: peak,
  } = comparison;
  if (ms.base === null || ms.new === null) {
    return <Empty title="These runs are incomparable" reasons={comparison.warnings} />;
  }
  const isIncomparable = verdict === "incomparable";
  const change = change_percent === null ? "" : signed(change_percent / 100, percent);
  const noise = noise_ms === null ? "" : `; noise is ±${millis(noise_ms)}`;
  return (
    <>
      <div class="figures">
        <Figure
          label="Verdict"
          value={titled(verdict)}
          detail={isIncomparable ? "the figures may only show what is missing" : change + noise}
        />
        <Figure
          label="Step time of the base"
          value={millis(ms.base)}
          detail={counted(steps.base.count, "step")}
        />
        <Figure
          label="Step time of this run"
          value={millis(ms.new)}
          detail={counted(steps.new.count, "step")}
        />
        {peak.base !== null && peak.new !== null && (
          <Figure
            label="Peak memory"
            value={bytes(peak.new)}
            detail={`the base: ${bytes(peak.base)}`}
          />
        )}
      </div>
      <Notes notes={comparison.warnings} />
      {!isIncomparable && <FlameCard {...comparison} />}
      <ChangesCard comparison={comparison} />
      {comparison.new_findings.length > 0 && (
        <Card title="New findings">
          <Findings findings={comparison.new_findings} stepMs={ms.new} />
        </Card>
      )}
      {comparison.gone_findings.length > 0 && (
        <Card title="Findings that went away">
          <Findings findings={comparison.gone_findings} stepMs={ms.base} hasLinks={false} />
        </Card>
      )}
    </>
  );
}

function Compare({ run, bases }: { run: Run; bases: string[] }) {
  // Runs are listed newest first, so this is the one before.
  const base = useAddress().base || (bases.find((name) => name < run.name) ?? bases.at(-1) ?? "");
  const answer = useLoad(() => json<Comparison>(run, "diff", { base_run: base }), [run, base]);
  return (
    <>
      <div class="toolbar">
        <Select
          label="Base"
          value={base}
          options={bases}
          onChoose={(base) => amend({ base, scope: "" })}
        />
      </div>
      <Answered from={answer}>{(comparison) => <Differences comparison={comparison} />}</Answered>
    </>
  );
}

export function ComparePage({ run }: PageProps) {
  const bases = useLoad(() => run.bases(), [run]);
  return <Loaded from={bases}>{(names) => <Compare run={run} bases={names} />}</Loaded>;
}
