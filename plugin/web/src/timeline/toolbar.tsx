import type { ComponentChildren } from "preact";
import { amend, useAddress } from "../ui/address";
import { Facts } from "../ui/parts";
import type { Landmark } from "./landmarks";
import { framed, spanText } from "./view";

const CONTROLS: [string, string][] = [
  ["Wheel, W, S", "Zoom"],
  ["Drag, A, D", "Pan"],
  ["Shift and drag", "Add up a range on those rows; in the ruler, on all rows"],
  ["F", "Frame the selection"],
  [", and .", "The row's previous and next event"],
  ["[ and ]", "What caused the event, and what it leads to"],
  ["Enter, Shift+Enter", "The search's next and previous match"],
  ["Escape", "Clear the selection"],
];

export function Toolbar(props: { landmarks: Landmark[]; children: ComponentChildren }) {
  const { rows = "" } = useAddress();
  return (
    <div class="toolbar">
      {props.children}
      <span class="hint" />
      <input
        type="search"
        class="narrow"
        placeholder="Filter rows"
        aria-label="Filter rows"
        value={rows}
        onInput={(event) => amend({ rows: event.currentTarget.value })}
      />
      {props.landmarks.map(({ label, span }) => (
        <button key={label} type="button" onClick={() => amend({ view: spanText(framed(span)) })}>
          {label}
        </button>
      ))}
      <button type="button" popovertarget="timeline-controls">
        Keys
      </button>
      <div id="timeline-controls" class="card" popover="auto">
        <Facts facts={CONTROLS} />
      </div>
    </div>
  );
}
