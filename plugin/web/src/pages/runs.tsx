import { scaleLinear, scalePoint } from "d3-scale";
import { useMemo } from "preact/hooks";
import { numberColumn, type Row, type Table, textColumn } from "../data/table";
import { amend, go, useAddress } from "../ui/address";
import { Chart, type Plot, ticksOf } from "../ui/chart";
import { seriesColour } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { bytes, largest, millis, number, percent, shortened, signed } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Card, chosen, Legend, Link } from "../ui/parts";
import { Picker } from "../ui/picker";
import { type PageProps, usePage } from "./page";

const LABEL_PX = 170;

const COLUMNS = [
  textColumn("run", "Run"),
  numberColumn("mean_ms", "Mean step time (ms)"),
  numberColumn("trend_percent", "Trend", (change) => signed(change / 100, percent)),
  numberColumn("mfu", "MFU", percent),
  numberColumn("peak_bytes", "Peak memory", bytes),
  textColumn("finding", "Largest finding"),
  numberColumn("steps", "Steps"),
  numberColumn("hosts", "Hosts"),
  textColumn("device", "Device"),
  textColumn("time", "Recorded"),
  textColumn("loss", "Missing"),
  textColumn("error", "Unreadable"),
];

interface TrendProps {
  runs: Row[];
  /** The run that was clicked first. */
  base?: string;
  onPick: (run: Row) => void;
}

function TrendChart({ runs, base, onPick }: TrendProps) {
  const plot = (width: number, height: number): Plot => {
    const x = scalePoint([...runs.keys()], [0, width]).padding(0.5);
    const y = scaleLinear([0, 1.1 * largest(runs.map((run) => Number(run.mean_ms)))], [height, 0]);
    const points = runs.map((run, i) => `${x(i)},${y(Number(run.mean_ms))}`);
    const marks = (
      <>
        <polyline class="trend" points={points.join(" ")} />
        {runs.map((run, i) => (
          // biome-ignore lint/a11y/noStaticElementInteractions: the table's rows do the same.
          <circle
            key={run.run}
            class={run.run === base ? "dot picked" : "dot"}
            cx={x(i)}
            cy={y(Number(run.mean_ms))}
            r={Math.max(3, Math.min(7, x.step() / 2))}
            fill={seriesColour(run.trend ? 5 : 0)}
            onClick={() => onPick(run)}
          >
            <title>{`${run.run}: ${millis(Number(run.mean_ms))}`}</title>
          </circle>
        ))}
      </>
    );
    const every = Math.ceil(LABEL_PX / x.step());
    const xTicks = runs.flatMap(({ run }, i) =>
      i % every === 0 ? [{ at: x(i) ?? 0, label: shortened(String(run), 24) }] : [],
    );
    return { xTicks, yTicks: ticksOf(y, y.ticks(5), number), marks };
  };
  return <Chart xTitle="Run, oldest first" yTitle="Mean step time (ms)" plot={plot} />;
}

function Trend({ run }: { run: Row }) {
  const {
    trend,
    trend_base: base,
    trend_percent: change,
    trend_part: part,
    trend_where: where,
  } = run;
  const amount = typeof change === "number" ? ` of ${signed(change / 100, percent)}` : "";
  const place = [part, where].filter(Boolean).join(", in ");
  return (
    <p>
      {trend === "drift" ? `A drift${amount} up to ${run.run}` : `A step${amount} at ${run.run}`}
      {place && `, mostly ${place}`}.{" "}
      <Link to={{ run: String(run.run), base: String(base), page: "compare" }}>
        Compare with {base}
      </Link>
    </p>
  );
}

function TrendCard({ runs, base, onPick }: TrendProps) {
  const { run: current } = usePage();
  const timed = runs.filter((run) => run.mean_ms !== null);
  const counts = new Map<string, number>();
  for (const { series } of timed) counts.set(String(series), (counts.get(String(series)) ?? 0) + 1);
  const options = [...counts].filter(([, count]) => count > 1).map(([name]) => name);
  const own = String(runs.find(({ run }) => run === current.name)?.series);
  const series = chosen(useAddress().series ?? own, options);
  if (options.length === 0) return null;
  const shown = timed.filter((run) => String(run.series) === series);
  const trends = shown.filter((run) => run.trend);
  const picker = options.length > 1 && (
    <Picker
      label="Series"
      value={series}
      options={options}
      onChoose={(series) => amend({ series })}
    />
  );
  return (
    <Card title="Trend" controls={picker}>
      <TrendChart runs={shown} base={base} onPick={onPick} />
      {trends.length > 0 && (
        <Legend items={[{ label: "A lasting change shows here", colour: seriesColour(5) }]} />
      )}
      {current.isLive && trends.map((run) => <Trend key={run.run} run={run} />)}
    </Card>
  );
}

function Runs({ runs }: { runs: Row[] }) {
  const { run: current, bases } = usePage();
  const base = useAddress().first || undefined;
  const table = useMemo((): Table => {
    const columns = COLUMNS.filter(({ id }) => runs.some((run) => run[id] !== null));
    return { columns, rows: runs.toReversed() };
  }, [runs]);
  const pick = ({ run, error }: Row) => {
    if (error) return;
    if (!current.isLive) return go({ run: current.name, base: bases[0] ?? "", page: "compare" });
    if (base === undefined || base === run)
      return amend({ first: base === run ? "" : String(run) });
    go({ run: String(run), base, page: "compare" });
  };
  const guide =
    base === undefined
      ? "To compare two runs, click the base and then the other."
      : `The base is ${base}. Click the run to compare with it.`;
  return (
    <>
      <p class="notice">
        {current.isLive ? guide : "The report holds these two runs. Click one to compare them."}
      </p>
      <TrendCard runs={runs} base={base} onPick={pick} />
      <Card title="Runs" hint="The newest first.">
        <DataTable name="runs" table={table} onRow={pick} isMarked={({ run }) => run === base} />
      </Card>
    </>
  );
}

export function RunsPage({ run }: PageProps) {
  const history = useLoad(() => run.history(), [run]);
  return <Answered from={history}>{(runs) => <Runs runs={runs} />}</Answered>;
}
