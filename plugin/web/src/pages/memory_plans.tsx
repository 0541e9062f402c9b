// The memory that the compiler planned for a program.

import { useMemo } from "preact/hooks";
import type { Program } from "../data/programs";
import { json } from "../data/source";
import { sumColumn, type Table, textColumn } from "../data/table";
import { amend, useAddress } from "../ui/address";
import { DataTable } from "../ui/data_table";
import { bytes } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { MemoryChart, type MemoryPoint } from "../ui/memory_chart";
import { Card, chosen, Figure } from "../ui/parts";
import { Picker } from "../ui/picker";
import { usePage } from "./page";

const MIB = 2 ** 20;

interface BufferPlan {
  moduleName?: string;
  heapSizes?: number[];
  peakHeapSizePosition?: number;
  peakHeapMib?: number;
  entryComputationParametersMib?: number;
  totalBufferAllocationMib?: number;
  maxHeapBySize?: Record<string, string | number | undefined>[];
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
      sumColumn("size", "Bytes", bytes),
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
          <MemoryChart
            points={points}
            peak={points[plan.peakHeapSizePosition ?? 0] ?? [0, 0]}
            xTitle="Allocations and frees, in program order"
          />
        </Card>
      )}
      <Card title="Live at the peak">
        <DataTable name="buffers" table={live} visibleRows={10} />
      </Card>
    </>
  );
}

/** It opens on the one with the greatest peak. */
export function PlansView({ programs }: { programs: Program[] }) {
  const { run, host } = usePage();
  const byPeak = programs.toSorted((a, b) => b.planned_bytes - a.planned_bytes);
  const peaks = new Map(byPeak.map(({ name, planned_bytes }) => [name, planned_bytes]));
  const module = chosen(useAddress().module, [...peaks.keys()]);
  const plan = useLoad(
    () => json<BufferPlan>(run, "memory_viewer", { host, module_name: module }),
    [run, host, module],
  );
  return (
    <>
      <Picker
        label="Program"
        value={module}
        options={[...peaks.keys()]}
        labelOf={(name) => `${name} · ${bytes(peaks.get(name) ?? 0)}`}
        onChoose={(module) => amend({ module })}
      />
      <Answered from={plan}>{(value) => <PlanView plan={value} />}</Answered>
    </>
  );
}
