// live.js fetches the page again and again, and says how old it is.

// An exporter that hangs is noticed after the refresh period plus this time.
const ANSWER_TIMEOUT = 4000;
// Whatever the reason, data older than this is not shown as live.
const STALE_AGE = 9400;
const EARLIER_PAGES = 4;

function keepLive(page, changed) {
  const byId = (id) => document.getElementById(id);
  const policyOf = (doc) => doc.querySelector("meta[http-equiv]")?.content;
  let title = document.title;
  // The age is counted on the browser's clock alone, because the exporter's may differ.
  let freshAt = Date.now();
  let failure = "";
  let paused = false;
  let holdsSelection = false;
  let request = null;
  let restarts = 0;
  let timer;

  function show() {
    const age = Date.now() - freshAt;
    const ended = "ended" in page.dataset;
    // A browser slows the timers of a hidden tab, which is not the exporter's fault.
    const problem = failure || (age > STALE_AGE && !document.hidden && !ended ? "No new data." : "");
    const [state, text, prefix] =
      problem && (failure || !paused) ? ["stale", `${problem} This is the last known state, and may no longer be true.`, "Out of date: "] :
      paused ? ["paused", "Paused", "Paused: "] :
      ended ? ["ended", "The replay has ended", "Ended: "] :
      ["live", ("log" in page.dataset ? "Replaying" : "Live") + (holdsSelection ? ", except for the selected text" : ""), ""];
    document.body.dataset.state = state;
    document.title = prefix + title;
    setText(byId("state"), text);
    setText(byId("age"), state === "ended" ? "" : `updated ${ago(age)}`);
    setText(byId("pause"), paused ? "Resume" : "Pause");
  }

  async function fetchPage(signal) {
    // The address is rebuilt because fetch refuses one that has a password in it.
    const response = await fetch(location.origin + location.pathname + location.search, { cache: "no-store", signal });
    if (!response.ok) throw new Refusal(`The exporter answers with HTTP status ${response.status}.`);
    const doc = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!doc.querySelector("main#page ~ script")) throw new Refusal("The answer is not the exporter's page.");
    return doc;
  }

  function accept(doc) {
    // Another release has another script and style, which the policy names by their hashes.
    if (policyOf(doc) !== policyOf(document)) return location.reload();
    const next = doc.getElementById("page");
    if (next.dataset.origin !== page.dataset.origin && !("log" in page.dataset)) {
      // A new process has no history, and the old page may show why the old one stopped.
      offerEarlier(copyOfPage());
    }
    // A proxy that repeats an old answer must not make it look new, nor must a log that has stalled.
    if (next.dataset.now !== page.dataset.now) freshAt = Date.now();
    title = doc.title;
    for (const id of ["place", "headline"]) setText(byId(id), doc.getElementById(id).textContent);
    byId("headline").className = doc.getElementById("headline").className;
    holdsSelection = patchPage(page, next);
    changed();
  }

  // Of an exporter that keeps restarting, the first pages and the latest are kept.
  function offerEarlier(file) {
    const earlier = document.querySelectorAll(".earlier");
    if (earlier.length === EARLIER_PAGES) earlier[EARLIER_PAGES - 1].remove();
    restarts++;
    const text = restarts === 1 ? "Save the page from before the restart" : `Before restart ${restarts}`;
    byId("pause").before(Object.assign(element("button", text), { className: "earlier", onclick: () => download(file) }), " ");
  }

  async function update() {
    clearTimeout(timer);
    request?.abort();
    if (paused) return;
    const own = (request = new AbortController());
    const timeout = AbortSignal.timeout(ANSWER_TIMEOUT);
    try {
      accept(await fetchPage(AbortSignal.any([own.signal, timeout])));
      failure = "";
    } catch (error) {
      if (own.signal.aborted) return;
      failure = error instanceof Refusal ? error.message : timeout.aborted ? "The exporter does not answer." : "The exporter cannot be reached.";
    }
    show();
    timer = setTimeout(update, Number(page.dataset.refresh));
  }

  byId("pause").onclick = () => {
    paused = !paused;
    update();
    if (paused) show();
  };
  byId("save").onclick = () => download(copyOfPage());
  byId("pause").hidden = byId("save").hidden = false;
  document.addEventListener("visibilitychange", () => document.hidden || update());
  timer = setTimeout(update, Number(page.dataset.refresh));
  setInterval(show, 500);
  show();
}

// Refusal is an answer that is not a page.
class Refusal extends Error {}

// copyOfPage returns what is shown, as a file that does not update.
function copyOfPage() {
  const copy = document.documentElement.cloneNode(true);
  const page = copy.querySelector("#page");
  page.dataset.refresh = "0";
  delete page.dataset.served;
  copy.querySelector("noscript")?.remove();
  copy.querySelector("body").removeAttribute("data-state");
  for (const part of copy.querySelectorAll("button, #tip, #cursor, #selection")) {
    part.hidden = true;
    part.removeAttribute("style");
  }
  for (const part of copy.querySelectorAll("#state, #age, #tip")) part.replaceChildren();
  removeServedParts(copy);
  const name = copy.querySelector("#running").textContent.replace(/[^\w.]+/g, "-");
  return new File(["<!DOCTYPE html>\n", copy.outerHTML], `${name}.html`, { type: "text/html" });
}

// removeServedParts takes away the links that ask the exporter for another time.
function removeServedParts(root) {
  root.querySelector("#times")?.remove();
  for (const link of root.querySelectorAll('a[href^="?"]')) link.setAttribute("href", link.hash);
}

function download(file) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: file.name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60e3);
}

// showStill gives the age of a page that does not update. A log's times may be in any zone, so it gets none.
function showStill(page, served) {
  document.body.dataset.state = served ? "chosen" : "saved";
  setText(document.getElementById("state"), served ? "A chosen time, not live" : "Saved report");
  const save = document.getElementById("save");
  save.onclick = () => download(copyOfPage());
  save.hidden = !served;
  if (!served) removeServedParts(document);
  if ("log" in page.dataset) return;
  const show = () => setText(document.getElementById("age"), `measured until ${ago(Date.now() - page.dataset.until)}`);
  setInterval(show, 1000);
  show();
}

function ago(millis) {
  return millis < 1000 ? "just now" : `${duration(millis - (millis % 1000))} ago`;
}

// setText leaves equal text alone, so that a screen reader does not repeat it.
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

{
  const page = document.getElementById("page");
  const time = timeOf(page);
  const redraw = showValues(page, time);
  const zoom = zoomable(page, time, redraw);
  const changed = () => {
    zoom();
    redraw();
  };
  const served = "served" in page.dataset && location.protocol.startsWith("http");
  if (served && page.dataset.refresh > 0) keepLive(page, changed);
  else showStill(page, served);
}
