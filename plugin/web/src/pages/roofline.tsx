import { scaleLog } from "d3-scale";
import { leading, type Row, type Table, table, total } from "../data/table";
import { amend } from "../ui/address";
import { Chart, decades, type Plot, ticksOf } from "../ui/chart";
import { seriesColour } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { largest, micros, number, percent } from "../ui/format";
import { Answered, Empty, useLoad } from "../ui/loading";
import { Card, Figure, Legend } from "../ui/parts";
import { StatedFields } from "../ui/stated";
import { OpLinks } from "./ops";
import type { PageProps } from "./page";

const MOST_DOTS = 1000;
const FIRST = ["name", "self_us", "share", "efficiency", "bound_by", "gflops_per_s", "gib_per_s"];

const intensityOf = (row: Row) => Number(row.intensity);
const rateOf = (row: Row) => Number(row.gflops_per_s);
const timeOf = (row: Row) => Number(row.self_us);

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
            Peak: {number(peak / 1000)} TFLOP/s
          </text>
        </>
      )}
      {dots.map((row) => (
        // biome-ignore lint/a11y/noStaticElementInteractions: the table's filter does the same.
        <circle
          key={row.key}
          class="dot"
          cx={x(intensityOf(row))}
          cy={y(rateOf(row))}
          r={3 + 13 * Math.sqrt(timeOf(row) / (longest || 1))}
          fill={seriesColour(row.bound_by === "Compute" ? 0 : 1)}
          onClick={() => amend({ "roofline.filter": String(row.name) })}
        >
          <title>{`${row.name}\n${micros(timeOf(row))}, ${number(rateOf(row))} GFLOP/s, ${number(intensityOf(row))} FLOP/byte`}</title>
        </circle>
      ))}
    </>
  );
  return {
    xTicks: ticksOf(x, xs, number),
    yTicks: ticksOf(y, ys, (rate) => number(rate / 1000)),
    marks,
  };
}

function Roofline({ ops }: { ops: Table }) {
  const { device, peak_gflops_per_s, peak_gb_per_s } = ops.properties ?? {};
  const [peak, bandwidth] = [Number(peak_gflops_per_s), Number(peak_gb_per_s)];
  const ridge = bandwidth > 0 ? peak / bandwidth : 0;
  const dots = ops.rows
    .filter((row) => intensityOf(row) > 0 && rateOf(row) > 0)
    .slice(0, MOST_DOTS);
  const known = (value: number, unit: string) =>
    value > 0 ? `${number(value)} ${unit}` : "Unknown";
  const bounds = ["Bound by compute", "Bound by memory, or unknown"];
  return (
    <>
      <div class="figures">
        <Figure label="Device" value={device || "Unknown"} />
        <Figure label="Peak compute" value={known(peak / 1000, "TFLOP/s")} />
        <Figure label="Peak memory bandwidth" value={known(bandwidth, "GB/s")} />
        <Figure label="Ridge point" value={known(ridge, "FLOP/byte")} />
        <Figure
          label="Not plotted"
          value={percent(Math.max(0, 1 - total(dots, "share")))}
          detail="of the op time, for want of FLOPs or bytes"
        />
      </div>
      <Card
        title="Roofline"
        hint={`${number(dots.length)} of ${number(ops.rows.length)} ops. Larger dots took longer.${ridge > 0 ? "" : " The roof needs both peaks."}`}
      >
        {dots.length === 0 ? (
          <Empty title="No op has both FLOPs and bytes" />
        ) : (
          <>
            <Chart
              xTitle="Operational intensity (FLOP/byte)"
              yTitle="TFLOP/s"
              height={380}
              plot={(width, height) => rooflinePlot(dots, peak, ridge, width, height)}
            />
            <Legend items={bounds.map((label, i) => ({ label, colour: seriesColour(i) }))} />
          </>
        )}
      </Card>
      <Card title="Ops">
        <DataTable
          name="roofline"
          table={ops}
          visibleRows={10}
          actions={(row) => <OpLinks row={row} label={String(row.name)} />}
        />
      </Card>
    </>
  );
}

export function RooflinePage({ run, host }: PageProps) {
  const model = useLoad(async () => {
    const { value, notes } = await table(run, "page:compiled_ops", { host });
    return { value: leading(value, FIRST), notes };
  }, [run, host]);
  return (
    <>
      {run.isLive && <StatedFields keys={["peak_tflops", "peak_hbm_gb_per_s"]} />}
      <Answered from={model} unless={({ rows }) => rows.length === 0 && "No op's cost is known"}>
        {(ops) => <Roofline ops={ops} />}
      </Answered>
    </>
  );
}
