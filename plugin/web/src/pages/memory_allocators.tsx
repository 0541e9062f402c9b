// An allocator's use over time, and what is live at its peak.

import { useMemo } from "preact/hooks";
import { json } from "../data/source";
import { numberColumn, sumColumn, type Table, textColumn } from "../data/table";
import { amend, useAddress } from "../ui/address";
import { DataTable } from "../ui/data_table";
import { bytes, millis, number } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { MemoryChart, type MemoryPoint } from "../ui/memory_chart";
import { Card, chosen, Facts, Select } from "../ui/parts";
import { MomentLink } from "./links";
import { usePage } from "./page";

/** How much of the timeline to show on each side of the peak. */
const AROUND_PEAK_MS = 0.5;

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
  profileSummary: {
    peakStats?: Usage;
    peakStatsTimePs?: string;
    peakBytesUsageLifetime?: string;
    numAllocations?: string;
  };
  /** Results that TensorFlow stored lack it, and chart the next. */
  sampledTimelineSnapshots?: Snapshot[];
  memoryProfileSnapshots: Snapshot[];
  specialAllocations: Allocation[];
  activeAllocations: { snapshotIndex: string; specialIndex: string; numOccurrences: string }[];
}

interface MemoryProfile {
  memoryIds?: string[];
  memoryProfilePerAllocator?: Record<string, Allocator>;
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
    sumColumn("total", "Bytes", bytes),
    sumColumn("count", "Count"),
    numberColumn("size", "Bytes each", bytes),
    textColumn("type", "Type"),
    textColumn("shape", "Shape"),
    textColumn("region", "Region"),
  ];
  return { columns, rows: rows.sort((a, b) => b.total - a.total) };
}

function AllocatorView({ profile, usual }: { profile: MemoryProfile; usual: string }) {
  const { host } = usePage();
  const all = profile.memoryProfilePerAllocator ?? {};
  const peakOf = (id: string) => Number(all[id]?.profileSummary.peakStats?.peakBytesInUse ?? 0);
  const ids = (profile.memoryIds ?? []).toSorted((a, b) => peakOf(b) - peakOf(a));
  const id = chosen(useAddress().allocator || usual, ids);
  const allocator = all[id];
  const live = useMemo(() => allocator && liveAtPeak(allocator), [allocator]);
  if (!allocator || !live) return null;
  const { peakStatsTimePs, peakBytesUsageLifetime, numAllocations } = allocator.profileSummary;
  const peakMs = Number(peakStatsTimePs ?? 0) / 1e9;
  const lifetimeBytes = Number(peakBytesUsageLifetime ?? 0);
  const points = (allocator.sampledTimelineSnapshots ?? allocator.memoryProfileSnapshots).map(
    ({ timeOffsetPs, aggregationStats: usage }): MemoryPoint => [
      Number(timeOffsetPs) / 1e9,
      Number(usage.stackReservedBytes) + Number(usage.heapAllocatedBytes),
    ],
  );
  const facts = Object.entries({
    "Peak in the capture": `${bytes(peakOf(id))}, last reached at ${millis(peakMs)}`,
    "Peak since the program started": lifetimeBytes >= peakOf(id) ? bytes(lifetimeBytes) : "",
    Allocations: numAllocations ? number(Number(numAllocations)) : "",
  });
  return (
    <>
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
        <MemoryChart points={points} peak={[peakMs, peakOf(id)]} xTitle="Time (ms)" />
        <Facts facts={facts.filter(([, value]) => value)} />
      </Card>
      <Card
        title="Live at the peak"
        hint={`At ${millis(peakMs)}.`}
        controls={
          <MomentLink host={host} startMs={peakMs - AROUND_PEAK_MS} endMs={peakMs + AROUND_PEAK_MS}>
            Show the peak in the timeline
          </MomentLink>
        }
      >
        <DataTable name="live" table={live} visibleRows={10} />
      </Card>
    </>
  );
}

/** It opens on the allocator `usual`, if there is one of that name. */
export function AllocatorsView({ usual }: { usual: string }) {
  const { run, host } = usePage();
  const profile = useLoad(() => json<MemoryProfile>(run, "memory_profile", { host }), [run, host]);
  return (
    <Answered
      from={profile}
      unless={({ memoryIds }) => !memoryIds?.length && "This host has no allocations"}
    >
      {(value) => <AllocatorView profile={value} usual={usual} />}
    </Answered>
  );
}
