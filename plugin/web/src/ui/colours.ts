// Okabe and Ito's and Paul Tol's palettes, which stay distinct for colour-blind readers.

const SERIES = [
  "#0072b2",
  "#e69f00",
  "#009e73",
  "#cc79a7",
  "#56b4e9",
  "#d55e00",
  "#f0e442",
  "#882255",
  "#44aa99",
];
const NEUTRAL = "#9aa3ad";

/** Light enough for black text, in either theme. */
const FILLS = [
  "#77aadd",
  "#99ddff",
  "#44bb99",
  "#bbcc33",
  "#eedd88",
  "#ee8866",
  "#ffaabb",
  "#c3b4e8",
];
export const ON_FILL = "#14181d";

export const seriesColour = (index: number) => SERIES[index % SERIES.length] ?? NEUTRAL;

const PARTS = [
  "compute",
  "input",
  "host",
  "communication",
  "launch",
  "compile",
  "copy",
  "waiting_for_peers",
  "profiler",
];

/** The same for a part of a step wherever it is shown. */
export const partColour = (part: string) => SERIES[PARTS.indexOf(part)] ?? NEUTRAL;

/** The same, but light enough for black text. */
export const partFill = (part: string) => `color-mix(in srgb, ${partColour(part)} 60%, white)`;

export function fillFor(name: string): string {
  let hash = 0;
  for (let i = 0; i < Math.min(name.length, 80); i++) hash = (hash * 31 + name.charCodeAt(i)) >>> 0;
  return FILLS[(hash >>> 3) % FILLS.length] ?? NEUTRAL;
}

/** Blue at -1, grey at 0, orange at 1. All take black text. */
export function heat(amount: number): string {
  const share = Math.round(100 * Math.min(1, Math.abs(amount)));
  return `color-mix(in oklab, ${amount < 0 ? "#56a0e0" : "#f08030"} ${share}%, #e4e7eb)`;
}
