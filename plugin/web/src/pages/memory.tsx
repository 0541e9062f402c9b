import { useMemo } from "preact/hooks";
import type { Explanation, Memory } from "../data/explain";
import { programsFor } from "../data/programs";
import { numberColumn, sumColumn, type Table, textColumn } from "../data/table";
import { amend, useAddress } from "../ui/address";
import { Bars } from "../ui/bars";
import { seriesColour } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { bytes, number, percent, titled } from "../ui/format";
import { Empty, Loaded, useLoad } from "../ui/loading";
import { Card, chosen, Figure, Segments } from "../ui/parts";
import { StatedFields } from "../ui/stated";
import { FindingsCard } from "./findings";
import { AllocatorsView } from "./memory_allocators";
import { PlansView } from "./memory_plans";
import { hostExplanation, type PageProps, usePage } from "./page";

function Room({ peak_bytes, capacity_bytes: capacity, ...memory }: Memory) {
  const peak = peak_bytes ?? 0;
  const place = memory.allocator
    ? `in the allocator ${memory.allocator}`
    : `as planned for ${memory.program}`;
  const omitted = memory.omits_earlier_memory ? ", without what it held before the recording" : "";
  const { doubled_batch_bytes: doubled, activations_could_grow: growth } = memory;
  return (
    <div class="figures">
      <Figure
        label="Peak"
        value={bytes(peak)}
        detail={memory.allocator || memory.program ? place + omitted : ""}
      />
      <Figure
        label="Room left"
        value={capacity ? bytes(capacity - peak) : "Unknown"}
        detail={
          capacity
            ? `${percent(1 - peak / capacity)} of ${bytes(capacity)}`
            : "the capture does not give the capacity"
        }
      />
      {doubled !== null && (
        <Figure label="With twice the batch" value={bytes(doubled)} detail="estimated" />
      )}
      {growth !== null && (
        <Figure
          label="Activations that would fit"
          value={`${number(Math.max(0, growth))} ×`}
          detail="as many as now"
        />
      )}
    </div>
  );
}

function PeakView({ explanation }: { explanation: Explanation }) {
  const { run } = usePage();
  const { memory } = explanation;
  const holders = useMemo((): Table => {
    const columns = [
      textColumn("where", "Holder"),
      sumColumn("bytes", "Bytes", bytes),
      textColumn("role", "Role"),
      numberColumn("buffers", "Buffers"),
      textColumn("shape", "Shape"),
      textColumn("source", "Source"),
    ];
    return { columns, rows: memory.holders.map((holder) => ({ ...holder })) };
  }, [memory]);
  const roles = memory.roles.filter((role) => role.bytes > 0);
  return (
    <>
      <Room {...memory} />
      {run.isLive && <StatedFields keys={["capacity"]} />}
      <FindingsCard
        of={explanation}
        kinds={["memory_pressure", "memory_growth", "allocator_stall"]}
      />
      {roles.some(({ name }) => name !== "other") && (
        <Card title="The peak by role">
          <Bars
            whole={memory.peak_bytes ?? 0}
            format={bytes}
            bars={roles.map(({ name, bytes }) => ({
              label: titled(name),
              length: bytes,
              colour: seriesColour(0),
            }))}
          />
        </Card>
      )}
      {holders.rows.length > 0 && (
        <Card title="The peak by holder" hint="The largest, with like layers added up.">
          <DataTable name="holders" table={holders} visibleRows={10} />
        </Card>
      )}
    </>
  );
}

const VIEWS: Record<string, string> = {
  peak: "The peak",
  memory_profile: "Over time",
  memory_viewer: "By program",
};

async function contentsOf(props: PageProps) {
  const { run, host, tools } = props;
  const explanation = await hostExplanation(props);
  const all = tools.includes("memory_viewer") ? await programsFor(run, "memory_viewer", host) : [];
  const programs = all.filter(({ planned_bytes }) => planned_bytes > 0);
  const offered = [
    explanation?.memory.peak_bytes ? "peak" : "",
    tools.includes("memory_profile") && run.holds("memory_profile", { host })
      ? "memory_profile"
      : "",
    programs.length > 0 ? "memory_viewer" : "",
  ];
  return { explanation, programs, offered: offered.filter(Boolean) };
}

export function MemoryPage(props: PageProps) {
  const wanted = useAddress().of;
  const contents = useLoad(() => contentsOf(props), [props.run, props.host]);
  return (
    <Loaded from={contents}>
      {({ explanation, programs, offered }) => {
        const view = chosen(wanted, offered);
        if (!view) return <Empty title="This host's memory was not recorded" />;
        return (
          <>
            <Segments
              label="View"
              value={view}
              options={offered}
              labelOf={(each) => VIEWS[each] ?? each}
              onChoose={(of) => amend({ of })}
            />
            {view === "peak" && explanation && <PeakView explanation={explanation} />}
            {view === "memory_profile" && (
              <AllocatorsView usual={explanation?.memory.allocator ?? ""} />
            )}
            {view === "memory_viewer" && <PlansView programs={programs} />}
          </>
        );
      }}
    </Loaded>
  );
}
