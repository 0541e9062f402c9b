import { scaleLinear, scaleLog } from "d3-scale";
import { useMemo } from "preact/hooks";
import { type Communication, explanationOf } from "../data/explain";
import { type Column, leading, type Row, type Table, table } from "../data/table";
import { amend, pageAddress } from "../ui/address";
import { Bars } from "../ui/bars";
import { Chart, type Plot, ticksOf } from "../ui/chart";
import { partColour, seriesColour } from "../ui/colours";
import { DataTable } from "../ui/data_table";
import { bytes, counted, largest, micros, millis, number, percent } from "../ui/format";
import { Answered, Empty, Loaded, useLoad } from "../ui/loading";
import { Card, Figure, Legend, Link } from "../ui/parts";
import { FindingsCard } from "./findings";
import { type PageProps, usePage } from "./page";

const FINDINGS = ["straggler", "exposed_communication", "slow_link", "pipeline_bubble"];
const FIRST = [
  "collective",
  "bytes",
  "count",
  "transfer_us",
  "waiting_us",
  "exposed_us",
  "bus_gb_per_s",
  "last_rank",
];
const SUMS = ["count", "transfer_us", "waiting_us", "exposed_us", "hidden_us"];
const MOST_DOTS = 1000;
const MOST_AWAITED = 8;

function Figures({ of, stepMs }: { of: Communication; stepMs: number }) {
  const ofStep = (ms: number) => `${percent(ms / stepMs)} of a step`;
  const { waiting_ms: waiting, ranks, ranks_seen: seen } = of;
  return (
    <div class="figures">
      <Figure
        label="Communication a step"
        value={millis(of.total_ms)}
        detail={`computation hides ${percent(of.hidden_share)} of it`}
      />
      <Figure label="Not hidden" value={millis(of.exposed_ms)} detail={ofStep(of.exposed_ms)} />
      <Figure
        label="Of that, waiting for peers"
        value={waiting === null ? "Unknown" : millis(waiting)}
        detail={waiting === null ? "it shows only when all ranks are recorded" : ofStep(waiting)}
      />
      {seen > 0 && (
        <Figure
          label="Ranks recorded"
          value={number(seen)}
          detail={ranks ? `of ${number(ranks)}` : ""}
        />
      )}
    </div>
  );
}

function BandwidthCard({ rows }: { rows: Row[] }) {
  const dots = rows
    .filter((row) => Number(row.bytes) > 0 && Number(row.bus_gb_per_s) > 0)
    .slice(0, MOST_DOTS);
  if (dots.length === 0) return null;
  const kinds = [...new Set(dots.map(({ collective }) => String(collective)))];
  const longest = largest(dots.map(({ transfer_us }) => Number(transfer_us)));
  const plot = (width: number, height: number): Plot => {
    const powers = dots.map((row) => Math.log2(Number(row.bytes)));
    const [first, last] = [
      Math.floor(Math.min(...powers) - 0.5),
      Math.ceil(Math.max(...powers) + 0.5),
    ];
    const every = Math.ceil((last - first) / (width / 90));
    const sizes = Array.from({ length: last - first + 1 }, (_, i) => 2 ** (first + i));
    const x = scaleLog([2 ** first, 2 ** last], [0, width]);
    const y = scaleLinear(
      [0, 1.1 * largest(dots.map((row) => Number(row.bus_gb_per_s)))],
      [height, 0],
    );
    const marks = dots.map((row, i) => (
      // biome-ignore lint/a11y/noStaticElementInteractions: the table's filter does the same.
      <circle
        key={i}
        class="dot"
        cx={x(Number(row.bytes))}
        cy={y(Number(row.bus_gb_per_s))}
        r={4 + 8 * Math.sqrt(Number(row.transfer_us) / longest)}
        fill={seriesColour(kinds.indexOf(String(row.collective)))}
        onClick={() => amend({ "collectives.filter": `${row.collective} ${row.group}` })}
      >
        <title>
          {`${row.collective} of ${bytes(Number(row.bytes))} in ${row.group}\n${number(Number(row.bus_gb_per_s))} GB/s, ${counted(Number(row.count), "time")}, ${micros(Number(row.latency_us))} each`}
        </title>
      </circle>
    ));
    const xTicks = ticksOf(
      x,
      sizes.filter((_, i) => i % every === 0),
      bytes,
    );
    return { xTicks, yTicks: ticksOf(y, y.ticks(5), number), marks };
  };
  const bound = dots.every((row) => row.complete)
    ? ""
    : " Where ranks are missing, a bandwidth is a lower bound.";
  return (
    <Card title="Bandwidth against size" hint={`Larger dots took longer in all.${bound}`}>
      <Chart xTitle="Size of a collective" yTitle="Bus bandwidth (GB/s)" height={280} plot={plot} />
      <Legend items={kinds.map((label, i) => ({ label, colour: seriesColour(i) }))} />
    </Card>
  );
}

function CollectivesCards({ all }: { all: Table }) {
  const typed = useMemo(() => {
    const columns = all.columns
      .filter(({ id }) => all.rows.some((row) => row[id] !== null))
      .map((column): Column => {
        if (column.id === "bytes") return { ...column, format: bytes };
        return SUMS.includes(column.id) ? { ...column, role: "sum" } : column;
      });
    return leading({ ...all, columns }, FIRST);
  }, [all]);
  if (all.rows.length === 0) return null;
  return (
    <>
      <BandwidthCard rows={all.rows} />
      <Card
        title="Collectives"
        hint="Over the counted steps. Each counts once, whoever takes part."
      >
        <DataTable name="collectives" table={typed} visibleRows={10} />
      </Card>
    </>
  );
}

function WaitsCard({ waits }: { waits: Table }) {
  const { run, hosts } = usePage();
  if (waits.rows.length === 0) return null;
  const caused = new Map<string, number>();
  for (const { awaited, ms } of waits.rows) {
    caused.set(String(awaited), (caused.get(String(awaited)) ?? 0) + Number(ms));
  }
  const bars = [...caused]
    .map(([label, length]) => ({ label, length, colour: partColour("waiting_for_peers") }))
    .sort((a, b) => b.length - a.length);
  const link = ({ late_host }: Row) => {
    const host = String(late_host);
    const leads = host !== "" && hosts.length > 1 && run.holds("explain", { host });
    return leads && <Link to={pageAddress("overview", { host })}>Explain the late host</Link>;
  };
  return (
    <Card
      title="Who waits for whom"
      hint="The bars add up what all hosts wait for each cause, in a step."
    >
      <Bars
        bars={bars.slice(0, MOST_AWAITED)}
        whole={bars.reduce((sum, { length }) => sum + length, 0)}
      />
      <DataTable name="waits" table={waits} visibleRows={8} actions={link} />
    </Card>
  );
}

function Details() {
  const { run, host } = usePage();
  const collectives = useLoad(() => table(run, "collectives", { host }), [run, host]);
  const waits = useLoad(() => table(run, "page:peer_waits", { host }), [run, host]);
  return (
    <>
      <Answered from={waits}>{(value) => <WaitsCard waits={value} />}</Answered>
      <Answered from={collectives}>{(value) => <CollectivesCards all={value} />}</Answered>
    </>
  );
}

export function CommunicationPage({ run, host, tools }: PageProps) {
  const answer = useLoad(() => explanationOf(run, { host }), [run, host]);
  const hasDetails =
    tools.includes("collectives") &&
    ["collectives", "page:peer_waits"].every((tool) => run.holds(tool, { host }));
  return (
    <Loaded from={answer}>
      {({ value }) =>
        value.communication ? (
          <>
            <Figures of={value.communication} stepMs={value.steps.mean_ms ?? 0} />
            <FindingsCard of={value} kinds={FINDINGS} />
            {hasDetails && <Details />}
          </>
        ) : (
          <Empty title="This host's steps have no collectives" />
        )
      }
    </Loaded>
  );
}
