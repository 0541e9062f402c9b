// Waits until a page has nothing left to load. The app marks what it waits for.
window.settle = async () => {
  const deadline = performance.now() + 120_000;
  const has = (selector) => document.querySelector(selector) !== null;
  for (let quiet = 0; quiet < 3; ) {
    await new Promise((done) => setTimeout(done, 4));
    quiet = has("main") && !has(".loading, [aria-busy=true]") ? quiet + 1 : 0;
    if (performance.now() > deadline) throw new Error("The page does not finish loading.");
  }
};
