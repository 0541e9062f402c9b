// Runs inside a page. Visits every page and view, opens a row of each table, follows one link of
// each kind, and returns what is wrong. A click through the test's driver would take far longer.
async ({ holdsAllEvents }) => {
  const SIGNS = [
    /<\/?(a|b|br|code|div|p|span|u)( [^<>]*)?\/?>|&(amp|lt|gt|quot|#\d+);/,
    /\b(NaN|Infinity)\b|\[object |(^|\s)undefined($|[\s,.])/,
    // Our own commands and parameters. Advice may name those of other programs.
    /xplainer (convert|explain|serve|whatif)|--(step-flops|peak-|host|capacity|param|format)/,
    /peak_tflops|module_name|max_nodes|resolution=0/,
  ];
  const CLICKED = { Graph: ".sheet button:not([aria-current=true])", Overview: ".bar rect" };
  const all = (selector) => [...document.querySelectorAll(selector)];
  const stateIn = (href) => new URLSearchParams(new URL(href).hash.slice(1));
  const faults = [];
  const links = new Map();
  const fault = (what) => faults.push(`${what}, at ${location.hash.slice(0, 200)}`);

  async function click(element) {
    element.dispatchEvent(new MouseEvent("click", { bubbles: true, cancelable: true }));
    await window.settle();
  }

  function look(place) {
    const text = document.querySelector("main").innerText;
    if (!text.trim()) fault("it is blank");
    for (const face of all("main :is(.face, [role=alert], .amiss)")) {
      fault(`it says "${face.innerText}"`);
    }
    for (const found of SIGNS.map((sign) => sign.exec(text)).filter(Boolean)) {
      fault(`it has "${text.slice(Math.max(0, found.index - 40), found.index + 60)}"`);
    }
    if (holdsAllEvents && text.includes("does not hold its events")) {
      fault(`a row of ${place} has no events`);
    }
    for (const { innerText, href } of all("main a")) {
      const kind = `${place}: ${innerText.replace(/[\d.,]+/g, "").slice(0, 12)}`;
      if (!links.has(kind)) links.set(kind, href);
    }
  }

  async function lookInto(place) {
    look(place);
    for (const table of all(".data-table:not(.leading-on)")) {
      await click(table.querySelector("tbody td"));
      look(place);
      await click(table.querySelector(".drawer button"));
    }
  }

  async function crawlPage(title) {
    await click(all("nav a").find((link) => link.innerText === title));
    const tabCount = all(".segments button").length;
    for (let tab = 0; tab < tabCount; tab++) {
      await click(all(".segments button")[tab]);
      await lookInto(`${title} ${tab}`);
    }
    if (tabCount === 0) await lookInto(title);
    const [target] = title in CLICKED ? all(CLICKED[title]) : [];
    if (!target) return;
    await click(target);
    look(`${title}, clicked`);
  }

  async function follow(href) {
    location.href = href;
    await window.settle();
    look("a link's end");
    const page = stateIn(href).get("page");
    const [current] = all("nav [aria-current]");
    if (stateIn(current.href).get("page") !== page) fault("the link leads to another page");
    if (page === "timeline" && all(".row-label").length === 0) fault("the timeline has no rows");
    if (stateIn(href).has("event") && all(".panel .facts").length === 0) {
      fault("no event is selected");
    }
  }

  const titles = all("nav a").map((link) => link.innerText);
  if (titles.length === 0) look("the start");
  for (const title of titles) await crawlPage(title);
  for (const href of new Set(links.values())) await follow(href);
  return faults;
};
