import { useMemo } from "preact/hooks";
import { json, type Run } from "../data/source";
import { numberColumn, type Table, textColumn } from "../data/table";
import { amend, useAddress } from "../ui/address";
import { DataTable } from "../ui/data_table";
import { bytes, number, percent } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { MemoryChart, type MemoryPoint } from "../ui/memory_chart";
import { Card, chosen, Figure, Segments, Select } from "../ui/parts";
import type { PageProps } from "./page";

const MIB = 2 ** 20;

// In proto JSON, 64-bit integers are strings.

interface Usage {
  stackReservedBytes: string;
  heapAllocatedBytes: string;
  peakBytesInUse: string;
  fragmentation: number;
}

interface Allocation {
  allocationBytes: string;
  tfOpName: string;
  regionType: string;
  dataType: string;
  tensorShape: string;
}

interface Snapshot {
  timeOffsetPs: string;
  aggregationStats: Usage;
  activityMetadata: Allocation;
}

interface Allocator {
  profileSummary: { peakStats?: Usage; memoryCapacity: string; numAllocations: string };
  sampledTimelineSnapshots: Snapshot[];
  memoryProfileSnapshots: Snapshot[];
  specialAllocations: Allocation[];
  activeAllocations: { snapshotIndex: string; specialIndex: string; numOccurrences: string }[];
}

interface MemoryProfile {
  memoryIds?: string[];
  memoryProfilePerAllocator?: Record<string, Allocator>;
}

interface BufferPlan {
  moduleName?: string;
  heapSizes?: number[];
  peakHeapMib?: number;
  entryComputationParametersMib?: number;
  totalBufferAllocationMib?: number;
  maxHeapBySize?: Record<string, string | number | undefined>[];
}

function liveAtPeak(allocator: Allocator): Table {
  const rows = allocator.activeAllocations.map(
    ({ snapshotIndex, specialIndex, numOccurrences }) => {
      const allocation =
        allocator.specialAllocations[Number(specialIndex)] ??
        allocator.memoryProfileSnapshots[Number(snapshotIndex)]?.activityMetadata;
      const [size, count] = [Number(allocation?.allocationBytes), Number(numOccurrences)];
      const { tfOpName: op, regionType: region, dataType, tensorShape: shape } = allocation ?? {};
      return {
        op: op || "(not recorded)",
        total: size * count,
        count,
        size,
        region,
        type: dataType === "INVALID" ? "" : dataType,
        shape,
      };
    },
  );
  const columns = [
    textColumn("op", "Op"),
    numberColumn("total", "Bytes", bytes),
    numberColumn("count", "Count"),
    numberColumn("size", "Bytes each", bytes),
    textColumn("type", "Type"),
    textColumn("shape", "Shape"),
    textColumn("region", "Region"),
  ];
  return { columns, rows: rows.sort((a, b) => b.total - a.total) };
}

function AllocatorView({ profile }: { profile: MemoryProfile }) {
  const all = profile.memoryProfilePerAllocator ?? {};
  const peakOf = (id: string) => Number(all[id]?.profileSummary.peakStats?.peakBytesInUse ?? 0);
  const ids = (profile.memoryIds ?? []).toSorted((a, b) => peakOf(b) - peakOf(a));
  const id = chosen(useAddress().allocator, ids);
  const allocator = all[id];
  const live = useMemo(() => allocator && liveAtPeak(allocator), [allocator]);
  if (!allocator || !live) return null;
  const capacity = Number(allocator.profileSummary.memoryCapacity);
  const points = allocator.sampledTimelineSnapshots.map(
    ({ timeOffsetPs, aggregationStats: usage }): MemoryPoint => [
      Number(timeOffsetPs) / 1e9,
      Number(usage.stackReservedBytes) + Number(usage.heapAllocatedBytes),
    ],
  );
  const share =
    capacity > peakOf(id) ? `${percent(peakOf(id) / capacity)} of ${bytes(capacity)}` : "";
  return (
    <>
      <div class="figures">
        <Figure label="Peak in use" value={bytes(peakOf(id))} detail={share} />
        <Figure
          label="Allocations"
          value={number(Number(allocator.profileSummary.numAllocations))}
        />
      </div>
      <Card
        title="Memory over time"
        controls={
          <Select
            label="Allocator"
            value={id}
            options={ids}
            onChoose={(allocator) => amend({ allocator })}
          />
        }
      >
        <MemoryChart points={points} xTitle="Time (ms)" />
      </Card>
      <Card title="Live at the peak">
        <DataTable name="live" table={live} visibleRows={10} />
      </Card>
    </>
  );
}

function OverTime({ run, host }: { run: Run; host: string }) {
  const profile = useLoad(async () => {
    const { value, notes } = await run.text("memory_profile", { host });
    return { value: JSON.parse(value || "{}") as MemoryProfile, notes };
  }, [run, host]);
  return (
    <Answered
      from={profile}
      unless={({ memoryIds }) => !memoryIds?.length && "The capture has no allocations"}
    >
      {(value) => <AllocatorView profile={value} />}
    </Answered>
  );
}

function PlanView({ plan }: { plan: BufferPlan }) {
  const live = useMemo((): Table => {
    const rows = (plan.maxHeapBySize ?? []).map((buffer) => ({
      name: buffer.instructionName ?? buffer.label,
      size: Number(buffer.logicalBufferSizeMib ?? 0) * MIB,
      group: buffer.groupName,
      shape: buffer.shapeString,
      op: buffer.tfOpName,
    }));
    const columns = [
      textColumn("name", "Instruction"),
      numberColumn("size", "Bytes", bytes),
      textColumn("group", "Kind"),
      textColumn("shape", "Shape"),
      textColumn("op", "Framework op"),
    ];
    return { columns, rows };
  }, [plan]);
  const points = (plan.heapSizes ?? []).map((mib, i): MemoryPoint => [i, mib * MIB]);
  return (
    <>
      <div class="figures">
        <Figure
          label="Planned peak"
          value={bytes((plan.peakHeapMib ?? 0) * MIB)}
          detail={plan.moduleName}
        />
        <Figure label="Parameters" value={bytes((plan.entryComputationParametersMib ?? 0) * MIB)} />
        <Figure label="Reserved in all" value={bytes((plan.totalBufferAllocationMib ?? 0) * MIB)} />
      </div>
      {points.length > 1 && (
        <Card title="Memory through the program" hint="As the compiler planned it.">
          <MemoryChart points={points} xTitle="Allocations and frees, in program order" />
        </Card>
      )}
      <Card title="Live at the peak">
        <DataTable name="buffers" table={live} visibleRows={10} />
      </Card>
    </>
  );
}

export function ModuleSelect({ run, none }: { run: Run; none: string }) {
  const { module = "" } = useAddress();
  const list = useLoad(() => run.text("graph_viewer", { type: "module_list" }), [run]);
  const options = ["", ...(list.value?.value.split(",").filter(Boolean) ?? [])];
  return (
    <Select
      label="Program"
      value={module}
      options={options}
      labelOf={(name) => name || none}
      onChoose={(module) => amend({ module, node: "", program: "" })}
    />
  );
}

function ByProgram({ run }: { run: Run }) {
  const { module = "" } = useAddress();
  const plan = useLoad(
    () => json<BufferPlan>(run, "memory_viewer", { module_name: module }),
    [run, module],
  );
  return <Answered from={plan}>{(value) => <PlanView plan={value} />}</Answered>;
}

export function MemoryPage({ run, host, tools }: PageProps) {
  const titles: Record<string, string> = {
    memory_profile: "Over time",
    memory_viewer: "By program",
  };
  const wanted = useAddress().of;
  const allocators = useLoad(() => run.text("memory_profile", { host }), [run, host]);
  const hasNone =
    allocators.value !== undefined && !allocators.value.value.includes("profileSummary");
  const offered = Object.keys(titles).filter((tool) => tools.includes(tool));
  const tool = chosen(wanted, hasNone ? offered.toReversed() : offered);
  return (
    <>
      <div class="toolbar">
        <Segments
          label="View"
          value={tool}
          options={offered}
          labelOf={(each) => titles[each] ?? each}
          onChoose={(of) => amend({ of })}
        />
        {tool === "memory_viewer" && <ModuleSelect run={run} none="The largest" />}
      </div>
      {tool === "memory_viewer" ? <ByProgram run={run} /> : <OverTime run={run} host={host} />}
    </>
  );
}
