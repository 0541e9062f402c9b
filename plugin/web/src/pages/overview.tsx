import {
  type Explanation,
  explanationOf,
  type NamedTime,
  partMs,
  type Work,
} from "../data/explain";
import { pageAddress, STATED_KEYS, useAddress } from "../ui/address";
import { Bars } from "../ui/bars";
import { partColour } from "../ui/colours";
import { counted, millis, number, percent, titled } from "../ui/format";
import { Answered, useLoad } from "../ui/loading";
import { Card, Figure, Link } from "../ui/parts";
import { StatedFields } from "../ui/stated";
import { FindingsCard } from "./findings";
import { type PageProps, usePage } from "./page";
import { ChosenSteps, KindsCard, OutliersCard, StepsCard } from "./steps";

const MOST_SCOPES = 8;

function Mfu({ mfu, mfu_bound: bound, peak_tflops: peak }: Work) {
  const qualifier = { lower: "at least ", upper: "at most ", exact: "" }[bound ?? "exact"];
  const value = mfu === null ? "Unknown" : `${qualifier}${percent(mfu)}`;
  const detail = `executed FLOPs over the peak${peak ? ` of ${number(peak)} TFLOP/s` : ""}`;
  return <Figure label="MFU" value={value} detail={detail} />;
}

function Figures(explanation: Explanation) {
  const { steps, work, host, device, hosts, hardware } = explanation;
  const stepMs = steps.mean_ms ?? 0;
  const computeMs = partMs(explanation, "compute");
  const spread =
    steps.count > 1 ? `from ${millis(steps.min_ms ?? 0)} to ${millis(steps.max_ms ?? 0)}` : "";
  const isWhole = steps.source === "whole_capture";
  const origin = steps.inferred ? "inferred, since none is marked" : "marked by the program";
  const chips = (hardware.count ?? 1) > 1 ? `${hardware.count} × ` : "";
  const shownHost = hosts.find(({ name }) => name === host)?.label ?? host;
  const among = hosts.length > 1 ? `, of ${counted(hosts.length, "host")}` : "";
  return (
    <div class="figures">
      <Figure
        label={isWhole ? "Length" : "Mean step time"}
        value={millis(stepMs)}
        detail={spread}
      />
      <Figure
        label="Steps"
        value={isWhole ? "None" : number(steps.count)}
        detail={isWhole ? "the capture counts as one" : origin}
      />
      <Figure
        label="Computing"
        value={percent(computeMs / stepMs)}
        detail={`${millis(computeMs)} of a step`}
      />
      <Mfu {...work} />
      <Figure
        label="Chip"
        value={chips + (hardware.model || device)}
        detail={`shown: ${device} on ${shownHost}${among}`}
      />
    </div>
  );
}

function MfuCaveat({ mfu_caveat: caveat }: Work) {
  const address = useAddress();
  const { run } = usePage();
  if (!run.isLive) return caveat && <p class="hint">MFU: {caveat}</p>;
  return (
    <details class="stated" open={STATED_KEYS.some((key) => address[key])}>
      <summary>{caveat ? `MFU: ${caveat}` : "State your own peak or FLOPs"}</summary>
      <StatedFields keys={["peak_tflops", "peak_hbm_gb_per_s", "step_flops"]} />
    </details>
  );
}

function Breakdowns({ steps, parts, work, main_scopes: scopes }: Explanation) {
  const stepMs = steps.mean_ms ?? 0;
  const card = (title: string, times: NamedTime[], table: string) =>
    times.length > 0 && (
      <Card
        title={title}
        hint="Per step. Parallel work adds up."
        controls={table && <Link to={pageAddress("ops", { table })}>All ops</Link>}
      >
        <Bars
          whole={stepMs}
          bars={times.map(({ name, ms }) => ({
            label: name,
            length: ms,
            colour: partColour("compute"),
          }))}
        />
      </Card>
    );
  const titles = (times: NamedTime[] | null) =>
    (times ?? []).map(({ name, ms }) => ({ name: titled(name), ms }));
  return (
    <div class="columns">
      <Card title="Where a step goes">
        <Bars
          whole={stepMs}
          bars={parts
            .filter(({ ms }) => ms > 0)
            .map(({ name, label, ms }) => ({
              label: titled(label),
              length: ms,
              colour: partColour(name),
            }))}
        />
      </Card>
      {card("Kinds of work", titles(work.kinds), "kind")}
      {card("Passes", titles(work.passes), "")}
      {card(
        "Costliest scopes",
        scopes.slice(0, MOST_SCOPES).map(({ scope, ms }) => ({ name: scope, ms })),
        "layer",
      )}
    </div>
  );
}

/** `shown` is of the steps chosen among `all`, or the same. */
function Overview({ all, shown }: { all: Explanation; shown: Explanation }) {
  if (!shown.steps.mean_ms) return <FindingsCard of={shown} />;
  return (
    <>
      <Figures {...shown} />
      <MfuCaveat {...shown.work} />
      <FindingsCard of={shown} />
      {shown.findings.length === 0 && (
        <Card title="Findings">
          <p>Nothing stands out as slowing the steps.</p>
        </Card>
      )}
      <StepsCard of={all} />
      <Breakdowns {...shown} />
      <KindsCard of={all} />
      <OutliersCard of={all} />
    </>
  );
}

function OfChosenSteps({ all, step, kind }: { all: Explanation; step: string; kind: string }) {
  const { run, host } = usePage();
  const params = { host, step, kind };
  const isHeld = run.holds("explain", params);
  const answer = useLoad(
    async () => (isHeld ? explanationOf(run, params) : undefined),
    [run, host, step, kind],
  );
  return (
    <>
      <ChosenSteps
        all={all}
        step={step}
        kind={kind}
        explained={answer.value?.value}
        isHeld={isHeld}
      />
      {isHeld ? (
        <Answered from={answer}>{(shown) => <Overview all={all} shown={shown} />}</Answered>
      ) : (
        <StepsCard of={all} />
      )}
    </>
  );
}

export function OverviewPage({ run, host }: PageProps) {
  const { step = "", kind = "" } = useAddress();
  const answer = useLoad(() => explanationOf(run, { host }), [run, host]);
  if (answer.value && (step || kind)) {
    return <OfChosenSteps all={answer.value.value} step={step} kind={kind} />;
  }
  const lack = ({ steps, findings }: Explanation) =>
    !steps.mean_ms && findings.length === 0 && "The capture has no work to explain";
  return (
    <Answered from={answer} unless={lack}>
      {(all) => <Overview all={all} shown={all} />}
    </Answered>
  );
}
