import { Fragment } from "preact";
import { largest, millis, percent, shortened } from "./format";

const LONGEST_LABEL = 60;

export interface Bar {
  label: string;
  length: number;
  colour: string;
}

interface Props {
  bars: Bar[];
  /** What the shares are of. */
  whole: number;
  format?: (length: number) => string;
}

/** A list with a bar, an amount and a share for each entry. */
export function Bars({ bars, whole, format = millis }: Props) {
  const longest = largest(bars.map(({ length }) => length)) || 1;
  return (
    <div class="bars">
      {bars.map(({ label, length, colour }, i) => (
        <Fragment key={i}>
          <span title={label}>{shortened(label, LONGEST_LABEL)}</span>
          <i style={{ width: `${(100 * length) / longest}%`, background: colour }} />
          <span class="amount">{format(length)}</span>
          <span class="amount hint">{whole > 0 && percent(length / whole)}</span>
        </Fragment>
      ))}
    </div>
  );
}
