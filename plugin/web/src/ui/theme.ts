import { useEffect, useState } from "preact/hooks";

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

function apply(theme = storage()?.getItem(KEY)): void {
  root.dataset.theme = theme ?? (system.matches ? "dark" : "light");
  dispatchEvent(new Event(KEY));
}

apply();
system.addEventListener("change", () => apply());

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
