// Whatever a link should restore lives in the address, after the "#".

import { useEffect, useState } from "preact/hooks";
import { type Params, queryOf } from "../data/source";

/** In TensorBoard's address, whose "#" names the tab, the state is this query parameter. */
const PARENT_KEY = "xplainer";
/** Browsers limit how often the history may change, and a zoom changes it every frame. */
const WRITE_DELAY_MS = 200;

const isInTensorBoard = window.frameElement !== null && /\/xplainer\//.test(location.pathname);

const listeners = new Set<() => void>();
let writeTimer = 0;
let current = read();

function read(): Params {
  const inherited = isInTensorBoard && new URLSearchParams(parent.location.search).get(PARENT_KEY);
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1) || inherited || ""));
}

export function hrefOf(address: Params): string {
  return `${location.href.split("#")[0]}#${queryOf(address)}`;
}

function write(): void {
  clearTimeout(writeTimer);
  history.replaceState(null, "", hrefOf(current));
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
  publish(read());
  write();
});

/** Changes the view of this page. An empty value removes its key. */
export function amend(changes: Params): void {
  publish({ ...current, ...changes });
  clearTimeout(writeTimer);
  writeTimer = setTimeout(write, WRITE_DELAY_MS);
}

/** Goes elsewhere, so that Back returns here. */
export function go(address: Params): void {
  write();
  location.hash = queryOf(address);
}

/** Another page of the same run. */
export function pageAddress(page: string, view: Params = {}): Params {
  return { run: current.run ?? "", page, ...view };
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
