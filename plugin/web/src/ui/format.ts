const PRECISE = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

export const UNKNOWN = "–";

/** Three significant digits, or all the whole ones. */
export function number(value: number): string {
  if (value !== 0 && Math.abs(value) < 1e-4) return value.toExponential(2);
  return (Math.abs(value) >= 100 ? WHOLE : PRECISE).format(value);
}

function scaled(value: number, step: number, units: string[]): string {
  let unit = 0;
  while (unit + 1 < units.length && Math.abs(value) >= step ** (unit + 1)) unit += 1;
  return `${number(value / step ** unit)} ${units[unit]}`;
}

export function micros(us: number): string {
  return us === 0 ? "0 ms" : scaled(us * 1000, 1000, ["ns", "μs", "ms", "s"]);
}

export const millis = (ms: number) => micros(ms * 1000);
export const bytes = (count: number) => scaled(count, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
export const percent = (share: number) => `${(share * 100).toFixed(1)}%`;
export const signed = (value: number, format: (value: number) => string) =>
  `${value < 0 ? "−" : "+"}${format(Math.abs(value))}`;

export function counted(count: number, noun: string): string {
  return `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** "input_bound" gives "Input bound". */
export function titled(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replaceAll("_", " ");
}

/** Cuts out the middle, since both ends of a scope or kernel name matter. */
export function shortened(text: string, length: number): string {
  if (text.length <= length) return text;
  const head = Math.floor((length - 1) / 2);
  return `${text.slice(0, head)}…${text.slice(text.length - (length - 1 - head))}`;
}

export function largest(values: number[]): number {
  return values.reduce((most, value) => Math.max(most, value), 0);
}
