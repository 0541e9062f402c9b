import { useEffect, useState } from "preact/hooks";
import { isInTensorBoard } from "./address";

const KEY = "xplainer-theme";
const system = matchMedia("(prefers-color-scheme: dark)");
const root = document.documentElement;

// A browser may refuse storage, as some do for files.
function storage(): Storage | undefined {
  try {
    return localStorage;
  } catch {
    return undefined;
  }
}

const isBoardDark = () => parent.document.body.classList.contains("dark-mode");

function preferred(): string {
  if (isInTensorBoard) return isBoardDark() ? "dark" : "light";
  return storage()?.getItem(KEY) ?? (system.matches ? "dark" : "light");
}

function apply(theme = preferred()): void {
  root.dataset.theme = theme;
  dispatchEvent(new Event(KEY));
}

apply();
system.addEventListener("change", () => apply());
if (isInTensorBoard) {
  new MutationObserver(() => apply()).observe(parent.document.body, { attributeFilter: ["class"] });
}

export function switchTheme(): void {
  const theme = root.dataset.theme === "dark" ? "light" : "dark";
  storage()?.setItem(KEY, theme);
  apply(theme);
}

export function useTheme(): string | undefined {
  const [theme, setTheme] = useState(root.dataset.theme);
  useEffect(() => {
    const update = () => setTheme(root.dataset.theme);
    addEventListener(KEY, update);
    return () => removeEventListener(KEY, update);
  }, []);
  return theme;
}
