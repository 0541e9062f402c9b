import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { remember, useAddress, visit } from "./address";

/** A ref for an element, and that element's size. */
export function useSize<T extends HTMLElement>() {
  const ref = useRef<T>(null);
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () => setSize({ width: element.clientWidth, height: element.clientHeight });
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);
  return { ref, ...size };
}

/** A ref for an element whose scrolling the address keeps under `key`. */
export function useKeptScroll<T extends HTMLElement>(key: string) {
  const ref = useRef<T>(null);
  const wanted = Number(useAddress()[key] || 0);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    // The content may still be loading, and so too short to scroll that far.
    let isRestoring = true;
    const restore = () => {
      if (!isRestoring) return;
      element.scrollTop = wanted;
      isRestoring = Math.abs(element.scrollTop - wanted) > 1;
    };
    const note = () =>
      isRestoring || remember({ [key]: String(Math.round(element.scrollTop) || "") });
    const observer = new MutationObserver(restore);
    observer.observe(element, { childList: true, subtree: true });
    const listening = new AbortController();
    element.addEventListener("scroll", note, { signal: listening.signal });
    for (const input of ["wheel", "pointerdown", "keydown"]) {
      const giveUp = () => {
        isRestoring = false;
      };
      element.addEventListener(input, giveUp, { signal: listening.signal, passive: true });
    }
    restore();
    return () => {
      observer.disconnect();
      listening.abort();
    };
  }, [key, visit()]);
  return ref;
}

/** Of several that are shown, the latest gets the key. */
const escapeHandlers: { current: (() => void) | null }[] = [];
addEventListener("keydown", ({ key }) => key === "Escape" && escapeHandlers.at(-1)?.current?.());

export function useEscape(onEscape: () => void): void {
  const handler = useRef(onEscape);
  handler.current = onEscape;
  useLayoutEffect(() => {
    escapeHandlers.push(handler);
    return () => void escapeHandlers.splice(escapeHandlers.indexOf(handler), 1);
  }, []);
}

/** What keys do, by their lower-case names, unless the user is typing. */
export function useKeys(actions: Record<string, () => void>): void {
  const latest = useRef(actions);
  latest.current = actions;
  useLayoutEffect(() => {
    const onKey = (event: KeyboardEvent) => {
      const isTyping = (event.target as Element).matches("input, select");
      if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
      latest.current?.[event.key.toLowerCase()]?.();
    };
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
}

/** The value, once it has stayed the same for that long. */
export function useSettled<T>(value: T, pauseMs: number): T {
  const [settled, setSettled] = useState(value);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(value), pauseMs);
    return () => clearTimeout(timer);
  }, [value, pauseMs]);
  return settled;
}
