import { Fragment } from "preact";
import { largest, shortened } from "./format";

const LONGEST_LABEL = 60;

export interface Bar {
  label: string;
  length: number;
  colour: string;
  /** Two short figures to its right. */
  amounts: [string, string];
}

/** A ranked list with a bar for each entry. */
export function Bars({ bars }: { bars: Bar[] }) {
  const longest = largest(bars.map(({ length }) => length)) || 1;
  return (
    <div class="bars">
      {bars.map(({ label, length, colour, amounts }, i) => (
        <Fragment key={i}>
          <span title={label}>{shortened(label, LONGEST_LABEL)}</span>
          <i style={{ width: `${(100 * length) / longest}%`, background: colour }} />
          <span class="amount">{amounts[0]}</span>
          <span class="amount hint">{amounts[1]}</span>
        </Fragment>
      ))}
    </div>
  );
}
