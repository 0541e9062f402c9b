import { useEffect, useMemo } from "preact/hooks";
import type { Comparison, Finding, NamedChange } from "../data/explain";
import { json } from "../data/source";
import { numberColumn, type Table, textColumn } from "../data/table";
import { amend, useAddress } from "../ui/address";
import { heat } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { Flame, type Scope, scopeTree } from "../ui/flame";
import { bytes, counted, millis, number, percent, signed, titled } from "../ui/format";
import { Answered, Empty, Notes, useLoad } from "../ui/loading";
import { Card, chosen, Figure, Legend, Segments } from "../ui/parts";
import { Picker } from "../ui/picker";
import { FindingView } from "./findings";
import type { PageProps } from "./page";

const changeColumn = (id: string, label: string) =>
  numberColumn(id, label, (ms) => signed(ms, number));
const TIME_COLUMNS = [
  numberColumn("base_ms", "Base (ms)"),
  numberColumn("new_ms", "This run (ms)"),
];

function changeTable(changes: NamedChange[]): Table {
  const columns = [
    textColumn("name", "Name"),
    changeColumn("change", "Change (ms)"),
    ...TIME_COLUMNS,
  ];
  const rows = changes.map(({ name, base_ms, new_ms }) => ({
    name,
    base_ms,
    new_ms,
    change: new_ms - base_ms,
  }));
  return { columns, rows };
}

/** A scope's time has that of the scopes inside it, as in the flame graph. */
function scopeTable({ scopes }: Comparison): Table {
  const columns = [
    textColumn("name", "Scope"),
    changeColumn("change", "Change, with inner scopes (ms)"),
    ...TIME_COLUMNS,
    changeColumn("own_change", "Change of its own ops (ms)"),
  ];
  const rows = scopes.map(({ scope, base_ms, new_ms, base_self_ms, new_self_ms }) => ({
    name: scope,
    base_ms,
    new_ms,
    change: new_ms - base_ms,
    own_change: new_self_ms - base_self_ms,
  }));
  return { columns, rows: rows.sort((a, b) => Math.abs(b.own_change) - Math.abs(a.own_change)) };
}

function changeTables(comparison: Comparison): Record<string, Table> {
  const { work, step_kinds: kinds } = comparison;
  const parts = comparison.parts.filter((part) => part.base_ms > 0 || part.new_ms > 0);
  return {
    "Parts of the step": changeTable(parts.map((part) => ({ ...part, name: titled(part.label) }))),
    Scopes: scopeTable(comparison),
    "Kinds of step": changeTable(kinds.length > 1 ? kinds : []),
    "Kinds of work": changeTable(work.kinds),
    Passes: changeTable(work.passes),
    Ops: changeTable(comparison.ops),
    Kernels: changeTable(comparison.kernels),
    Collectives: changeTable(comparison.collectives),
    "Host functions": changeTable(comparison.host_functions),
  };
}

function ChangesCard({ comparison }: { comparison: Comparison }) {
  const tables = useMemo(() => changeTables(comparison), [comparison]);
  const options = Object.keys(tables).filter((title) => tables[title]?.rows.length);
  const list = chosen(useAddress().list, options);
  const table = tables[list];
  if (!table) return null;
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
      <DataTable key={list} name="changes" table={table} visibleRows={10} />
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
        "All computing",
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

function FindingsCard(props: {
  title: string;
  findings: Finding[];
  stepMs: number;
  hasLinks?: boolean;
}) {
  const { title, findings, ...rest } = props;
  if (findings.length === 0) return null;
  return (
    <Card title={title}>
      {findings.map((finding, i) => (
        <FindingView key={i} finding={finding} {...rest} />
      ))}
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
    return (
      <>
        <div class="figures">
          <Figure label="Verdict" value={titled(verdict)} detail="one of the runs has no steps" />
        </div>
        <Notes notes={comparison.warnings} />
      </>
    );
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
      {!isIncomparable && (
        <>
          <ChangesCard comparison={comparison} />
          <FlameCard {...comparison} />
          <FindingsCard title="New findings" findings={comparison.new_findings} stepMs={ms.new} />
          <FindingsCard
            title="Findings that grew"
            findings={comparison.grown_findings}
            stepMs={ms.new}
          />
          <FindingsCard
            title="Findings that went away"
            findings={comparison.gone_findings}
            stepMs={ms.base}
            hasLinks={false}
          />
        </>
      )}
    </>
  );
}

export function ComparePage({ run, bases }: PageProps) {
  const { base: asked } = useAddress();
  // Runs are listed newest first, so this is the one before.
  const base = asked || (bases.find((name) => name < run.name) ?? bases.at(-1) ?? "");
  // From now on the address names it, so that it holds when runs are added or switched.
  useEffect(() => {
    if (!asked) amend({ base });
  }, [asked, base]);
  const isItself = base === run.name;
  const answer = useLoad(
    async () => (isItself ? undefined : json<Comparison>(run, "diff", { base_run: base })),
    [run, base],
  );
  return (
    <>
      <Picker
        label="Base"
        value={base}
        options={bases}
        onChoose={(base) => amend({ base, scope: "" })}
      />
      {isItself ? (
        <Empty title="This run is the base" reasons={["Choose another run, or another base."]} />
      ) : (
        <Answered from={answer}>{(comparison) => <Differences comparison={comparison} />}</Answered>
      )}
    </>
  );
}
