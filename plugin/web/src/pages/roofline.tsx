import { scaleLog } from "d3-scale";
import { leading, type Row, type Table, table } from "../data/table";
import { amend } from "../ui/address";
import { Chart, type Plot, ticksOf } from "../ui/chart";
import { seriesColour } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { largest, micros, number, percent } from "../ui/format";
import { Answered, Empty, useLoad } from "../ui/loading";
import { Card, Figure, Legend } from "../ui/parts";
import type { PageProps } from "./page";

const GB_PER_GIB = 1.073741824;
const MOST_DOTS = 1000;
const FIRST = [
  "operation",
  "total_self_time",
  "roofline_efficiency",
  "bound_by",
  "measured_flop_rate",
  "hbm_bw",
  "hbm_operational_intensity",
  "category",
];

const intensityOf = (row: Row) =>
  Number(row.hbm_operational_intensity || row.operational_intensity);
const rateOf = (row: Row) => Number(row.measured_flop_rate);
const timeOf = (row: Row) => Number(row.total_self_time);

function opsOf(model: Table): Table {
  const isOp = (row: Row) =>
    row.step === "Total" && row.include_infeed_outfeed && Number(row.rank) > 0;
  const isShare = (id: string) => /percent|efficiency|utilization/.test(id);
  const columns = model.columns
    .filter(({ id }) => id !== "step" && id !== "include_infeed_outfeed")
    .map((column) => (isShare(column.id) ? { ...column, format: percent } : column));
  return leading({ ...model, columns, rows: model.rows.filter(isOp) }, FIRST);
}

/** From the power of ten below the values to that above. */
function decades(values: number[]): number[] {
  const first = Math.floor(Math.log10(Math.min(...values)));
  const last = Math.ceil(Math.log10(Math.max(...values)));
  return Array.from({ length: last - first + 1 }, (_, i) => 10 ** (first + i));
}

function rooflinePlot(
  dots: Row[],
  peak: number,
  ridge: number,
  width: number,
  height: number,
): Plot {
  const hasRoof = peak > 0 && ridge > 0;
  const xs = decades([...dots.map(intensityOf), ...(hasRoof ? [ridge * 2, ridge / 10] : [])]);
  const ys = decades([...dots.map(rateOf), ...(hasRoof ? [peak * 1.2] : [])]);
  const [left = 1, right = 1] = [xs[0], xs.at(-1)];
  const x = scaleLog([left, right], [0, width]);
  const y = scaleLog([ys[0] ?? 1, ys.at(-1) ?? 1], [height, 0]);
  const foot = Math.max(left, (ridge * (ys[0] ?? 1)) / peak);
  const longest = largest(dots.map(timeOf));
  const marks = (
    <>
      {hasRoof && (
        <>
          <polyline
            class="roof"
            points={`${x(foot)},${y((peak * foot) / ridge)} ${x(ridge)},${y(peak)} ${width},${y(peak)}`}
          />
          <text x={width - 4} y={y(peak) - 6} text-anchor="end">
            Peak: {number(peak)} GFLOP/s
          </text>
        </>
      )}
      {dots.map((row) => (
        // biome-ignore lint/a11y/noStaticElementInteractions: the table's filter does the same.
        <circle
          key={row.rank}
          class="dot"
          cx={x(intensityOf(row))}
          cy={y(rateOf(row))}
          r={3 + 13 * Math.sqrt(timeOf(row) / (longest || 1))}
          fill={seriesColour(row.bound_by === "Compute" ? 0 : 1)}
          onClick={() => amend({ "roofline.filter": String(row.operation) })}
        >
          <title>{`${row.operation}\n${micros(timeOf(row))}, ${number(rateOf(row))} GFLOP/s, ${number(intensityOf(row))} FLOP/byte`}</title>
        </circle>
      ))}
    </>
  );
  return { xTicks: ticksOf(x, xs, number), yTicks: ticksOf(y, ys, number), marks };
}

function Roofline({ ops }: { ops: Table }) {
  const { device_type: device, peak_flop_rate, peak_hbm_bw } = ops.properties ?? {};
  const [peak, bandwidth] = [Number(peak_flop_rate), Number(peak_hbm_bw)];
  const ridge = bandwidth > 0 ? peak / (bandwidth * GB_PER_GIB) : 0;
  const dots = ops.rows
    .filter((row) => intensityOf(row) > 0 && rateOf(row) > 0)
    .slice(0, MOST_DOTS);
  const known = (value: number, unit: string) =>
    value > 0 ? `${number(value)} ${unit}` : "unknown";
  const bounds = ["Bound by compute", "Bound by memory, or unknown"];
  return (
    <>
      <div class="figures">
        <Figure label="Device" value={device || "unknown"} />
        <Figure label="Peak compute" value={known(peak / 1000, "TFLOP/s")} />
        <Figure label="Peak memory bandwidth" value={known(bandwidth, "GiB/s")} />
        <Figure label="Ridge point" value={known(ridge, "FLOP/byte")} />
      </div>
      <Card
        title="Roofline"
        hint={`${dots.length} of ${number(ops.rows.length)} ops; those without FLOPs or bytes have no dot. Larger dots took longer.`}
      >
        {dots.length === 0 ? (
          <Empty title="No op has both FLOPs and bytes" />
        ) : (
          <>
            <Chart
              xTitle="Operational intensity (FLOP/byte)"
              yTitle="GFLOP/s"
              height={380}
              plot={(width, height) => rooflinePlot(dots, peak, ridge, width, height)}
            />
            <Legend items={bounds.map((label, i) => ({ label, colour: seriesColour(i) }))} />
          </>
        )}
      </Card>
      <Card title="Ops">
        <DataTable name="roofline" table={ops} visibleRows={10} />
      </Card>
    </>
  );
}

export function RooflinePage({ run, host }: PageProps) {
  const model = useLoad(async () => {
    const { value, notes } = await table(run, "roofline_model", { host });
    return { value: opsOf(value), notes };
  }, [run, host]);
  return (
    <Answered from={model} unless={({ rows }) => rows.length === 0 && "No op's cost is known"}>
      {(ops) => <Roofline ops={ops} />}
    </Answered>
  );
}
