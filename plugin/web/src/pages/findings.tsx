import type { Explanation, Finding } from "../data/explain";
import { pageAddress } from "../ui/address";
import { millis, number, percent, titled } from "../ui/format";
import { Card, Facts, Link } from "../ui/parts";
import { MomentLink } from "./links";
import { hostParam, usePage } from "./page";

const MOST_PLACES = 5;

function Saving({ finding, stepMs }: { finding: Finding; stepMs: number }) {
  const { saving_ms_per_step: ms, saving_assumes: assumption } = finding;
  if (typeof ms === "number") {
    return (
      <p>
        <span class="hint">Saves:</span> {millis(ms)} a step ({percent(ms / stepMs)}), if{" "}
        {assumption}.
      </p>
    );
  }
  if (!finding.saving_unknown_since || !finding.lost_ms_per_step) return null;
  return (
    <p>
      <span class="hint">Saves:</span> unknown, since {finding.saving_unknown_since}.
    </p>
  );
}

/** `scale` names the finding for the page What if, if that page has it. */
function Links({ finding, scale }: { finding: Finding; scale?: string }) {
  const page = usePage();
  const { start_ms: start, end_ms: end, host: name = "" } = finding.evidence;
  const host = hostParam(page, name);
  const isOfOtherHost = host !== "" && host !== (page.host || page.whole?.host);
  const ofStep = { host: isOfOtherHost ? host : page.host, step: finding.step ?? "" };
  return (
    <p class="links">
      {start !== undefined && end !== undefined && (
        <MomentLink host={host} startMs={start} endMs={end}>
          Show in the timeline
        </MomentLink>
      )}
      {finding.step && (page.whole?.steps.count ?? 0) > 1 && page.run.holds("explain", ofStep) && (
        <Link to={pageAddress("overview", ofStep)}>Explain step {finding.step}</Link>
      )}
      {isOfOtherHost && page.run.holds("explain", { host }) && (
        <Link to={pageAddress("overview", { host })}>Explain that host</Link>
      )}
      {scale && page.run.holds("whatif", { scale }) && (
        <Link to={pageAddress("whatif", { scale })}>See the predicted step</Link>
      )}
    </p>
  );
}

interface Props {
  finding: Finding;
  stepMs: number;
  isFirstToFix?: boolean;
  /** False for the findings of another run, whose moments are not in this one's timeline. */
  hasLinks?: boolean;
  scale?: string;
}

export function FindingView({ finding, stepMs, isFirstToFix, hasLinks = true, scale }: Props) {
  const { kind, lost_ms_per_step: lost, where, source, places } = finding;
  const { start_ms: _start, end_ms: _end, ...facts } = finding.evidence;
  return (
    <article class="finding">
      <div class="cost">
        {lost ? (
          <>
            <strong>{millis(lost)}</strong>
            {percent(lost / stepMs)} of a step
          </>
        ) : (
          "No time charged"
        )}
        {isFirstToFix && <mark>Do first</mark>}
      </div>
      <div>
        <h3>
          {titled(kind)}: {where} {source && <span class="hint">{source}</span>}
        </h3>
        <p>{finding.summary}</p>
        {places.length > 1 && (
          <ul>
            {places.slice(0, MOST_PLACES).map((place, i) => (
              <li key={i}>
                {millis(place.ms)} in {place.where} <span class="hint">{place.source}</span>
              </li>
            ))}
          </ul>
        )}
        <p>
          <span class="hint">What to try:</span> {finding.advice}
        </p>
        <Saving finding={finding} stepMs={stepMs} />
        {hasLinks && <Links finding={finding} scale={scale} />}
        <details>
          <summary>Evidence</summary>
          <Facts
            facts={Object.entries(facts).map(([name, value]) => [
              titled(name),
              typeof value === "number" ? number(value) : String(value),
            ])}
          />
        </details>
      </div>
    </article>
  );
}

/** An explanation's findings, or those of some kinds. Nothing if there is none. */
export function FindingsCard({ of, kinds }: { of: Explanation; kinds?: string[] }) {
  const { host } = usePage();
  // The page What if numbers the findings of all hosts and steps.
  const isOfWholeRun = host === "" && !of.steps.chosen;
  const shown = [...of.findings.entries()].filter(([, { kind }]) => kinds?.includes(kind) ?? true);
  if (shown.length === 0) return null;
  return (
    <Card title="Findings" hint={shown.length > 1 ? "The costliest first." : ""}>
      {shown.map(([i, finding]) => {
        const isPredicted = isOfWholeRun && typeof finding.saving_ms_per_step === "number";
        return (
          <FindingView
            key={i}
            finding={finding}
            stepMs={of.steps.mean_ms ?? 0}
            isFirstToFix={of.findings.length > 1 && of.do_first?.finding === i + 1}
            scale={isPredicted ? `finding:${i + 1}=0` : undefined}
          />
        );
      })}
    </Card>
  );
}
