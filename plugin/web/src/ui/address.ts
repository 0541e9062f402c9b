// Whatever a link should restore lives in the address, after the "#".

import { useEffect, useState } from "preact/hooks";
import { type Params, queryOf } from "../data/source";

/** In TensorBoard's address, whose "#" names the tab, the state is this query parameter. */
const PARENT_KEY = "xplainer";
/** Browsers limit how often the history may change, and a zoom changes it every frame. */
const WRITE_DELAY_MS = 200;

/** What the user says of the run's chips and model, as parameters of the tools. */
export const STATED_KEYS = ["peak_tflops", "peak_hbm_gb_per_s", "step_flops", "capacity"];
/** These hold from page to page. */
const LASTING_KEYS = ["run", "host", "base", ...STATED_KEYS];

export const isInTensorBoard =
  window.frameElement !== null && /\/xplainer\//.test(location.pathname);

const listeners = new Set<() => void>();
let writeTimer = 0;
let current = read();
let visits = 0;
let knownHash = location.hash;

function read(): Params {
  const inherited = isInTensorBoard && new URLSearchParams(parent.location.search).get(PARENT_KEY);
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1) || inherited || ""));
}

export function hrefOf(address: Params): string {
  return `${location.href.split("#")[0]}#${queryOf(address)}`;
}

function write(): void {
  clearTimeout(writeTimer);
  // The browser has gone elsewhere, and is about to say so.
  if (location.hash !== knownHash) return;
  history.replaceState(null, "", hrefOf(current));
  knownHash = location.hash;
  if (!isInTensorBoard) return;
  const outer = new URL(parent.location.href);
  outer.searchParams.set(PARENT_KEY, queryOf(current));
  parent.history.replaceState(parent.history.state, "", outer);
}

function publish(address: Params): void {
  current = address;
  for (const listener of listeners) listener();
}

addEventListener("hashchange", () => {
  visits += 1;
  knownHash = location.hash;
  publish(read());
  write();
});

/** Notes in the address what the page shows already. An empty value removes its key. */
export function remember(changes: Params): void {
  current = { ...current, ...changes };
  clearTimeout(writeTimer);
  writeTimer = setTimeout(write, WRITE_DELAY_MS);
}

/** Changes the view of this page. */
export function amend(changes: Params): void {
  remember(changes);
  publish(current);
}

/** Changes with each link that is followed, and with Back. */
export const visit = () => visits;

export function picked(keys: string[]): Params {
  return Object.fromEntries(keys.map((key) => [key, current[key] ?? ""]));
}

/** Goes elsewhere, so that Back returns here. */
export function go(address: Params): void {
  write();
  location.hash = queryOf(address);
}

/** Another page of the same run. */
export function pageAddress(page: string, view: Params = {}): Params {
  return { ...picked(LASTING_KEYS), page, ...view };
}

export function useAddress(): Partial<Params> {
  const [, setSeen] = useState(current);
  useEffect(() => {
    const listener = () => setSeen(current);
    listeners.add(listener);
    listener();
    return () => void listeners.delete(listener);
  }, []);
  return current;
}
