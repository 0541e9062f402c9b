import type { Finding } from "../data/explain";
import { momentAddress } from "../timeline/view";
import { millis, number, percent, titled } from "./format";
import { Facts, Link } from "./parts";

interface Props {
  findings: Finding[];
  stepMs: number;
  /** False for the findings of another run, whose moments are not in this one's timeline. */
  hasLinks?: boolean;
}

export function Findings({ findings, stepMs, hasLinks = true }: Props) {
  return findings.map(
    ({ kind, lost_ms_per_step: lost, where, source, summary, evidence, advice }, i) => {
      const { start_ms: start, end_ms: end, ...facts } = evidence;
      return (
        <article key={i} class="finding">
          <div class="cost">
            {lost ? (
              <>
                <strong>{millis(lost)}</strong>
                {percent(lost / stepMs)} of a step
              </>
            ) : (
              "No time charged"
            )}
          </div>
          <div>
            <h3>
              {titled(kind)}: {where} {source && <span class="hint">{source}</span>}
            </h3>
            <p>{summary}</p>
            <p>
              <span class="hint">What to try:</span> {advice}
            </p>
            {hasLinks && start !== undefined && end !== undefined && (
              <Link to={momentAddress(start, end, { host: evidence.host ?? "" })}>
                Show in the timeline
              </Link>
            )}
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
    },
  );
}
