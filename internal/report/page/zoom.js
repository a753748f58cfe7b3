// zoom.js shows a stretch of time more closely, in every chart at once, and gives its
// figures. The reader drags across a chart, or picks an incident.

// The fewest points that a stretch is widened to, so that it has some around it.
const LEAST_POINTS = 12;

// zoomable returns a function to call when the page has changed. It keeps time.view up to date.
function zoomable(page, time, redraw) {
  const panel = document.getElementById("selection");
  const band = document.getElementById("band");
  // The times are on the exporter's clock, so that they stay as the page moves on. That clock begins anew at a restart.
  let selected = null;
  let drag = null;

  // row is the id of an incident's row, if one was picked.
  function select(timeline, from, to, row) {
    selected = { timeline, from, to, row, origin: page.dataset.origin };
    apply();
    redraw();
  }

  function apply() {
    const { start, end } = time.whole();
    if (selected && !isOnPage(selected, start, end)) selected = null;
    time.view = selected && viewOf(selected, start, end);
    const { start: from, end: to } = time.shown();
    document.body.toggleAttribute("data-zoomed", Boolean(selected));
    for (const svg of page.querySelectorAll(".timeline .plot > svg")) {
      const units = GRID_WIDTH / (end - start);
      svg.setAttribute("viewBox", `${(from - start) * units} 0 ${(to - from) * units} ${svg.viewBox.baseVal.height}`);
    }
    for (const label of page.querySelectorAll(".x.zoomed")) {
      label.textContent = time.text(from + (to - from) * parseFloat(label.getAttribute("x")) / 100, to - from < 10e3);
    }
    panel.hidden = !selected;
    if (!selected) return;
    const row = selected.row && document.getElementById(selected.row);
    panel.firstElementChild.replaceChildren(...(row ? describeIncident(row) : describeStretch(selected)));
  }

  function isOnPage({ timeline, from, to, origin }, start, end) {
    return timeline.isConnected && origin === page.dataset.origin && to >= start && from <= end;
  }

  // An incident has its own figures. The chart's points would reach over its ends.
  function describeIncident(row) {
    const labels = [...row.closest("table").tHead.rows[0].cells];
    const figures = [...row.cells].map((cell, i) => [labels[i].textContent, cell.textContent]).slice(2);
    return [
      element("b", `GPU ${row.cells[0].textContent}: ${row.querySelector("a").textContent}`),
      ...figures.filter(([, value]) => value !== "-").map(labelled),
    ];
  }

  function labelled([label, value]) {
    return element("span", element("small", label), " ", value);
  }

  function viewOf({ timeline, from, to }, start, end) {
    const least = LEAST_POINTS * pointsOf(timeline, start)[0].width;
    const margin = Math.max((to - from) / 10, (least - (to - from)) / 2);
    return { start: Math.max(from - margin, start), end: Math.min(to + margin, end) };
  }

  function describeStretch({ timeline, from, to }) {
    const points = pointsOf(timeline, time.whole().start).filter((p) => p.start < Math.max(to, from + 1) && p.start + p.width > from);
    const name = timeline.closest("section").querySelector("h2").textContent.split(":")[0];
    const [first, last] = [points[0], points.at(-1)];
    return [
      element("b", first ? `${name}, ${time.text(first.start, true)}, for ${duration(last.start + last.width - first.start)}` : `${name}: no readings`),
      ...(first ? rowsOf(sumOf(points), page) : []).map(labelled),
    ];
  }

  function showBand() {
    band.hidden = !drag?.moved;
    if (band.hidden) return;
    const plot = plotBox(drag.timeline);
    const [left, right] = [drag.x, drag.lastX].map((x) => Math.min(Math.max(x, plot.left), plot.right)).sort((a, b) => a - b);
    place(band, { left: left + scrollX, top: plot.top + scrollY, width: right - left, height: chartsBottom(drag.timeline) - plot.top });
  }

  document.addEventListener("pointerdown", (event) => {
    const timeline = event.button === 0 && event.target.closest?.(".plot")?.closest(".timeline");
    drag = timeline ? { timeline, x: event.clientX, at: time.under(timeline, event.clientX) } : null;
  });
  document.addEventListener("pointermove", (event) => {
    if (drag) Object.assign(drag, { lastX: event.clientX, moved: Math.abs(event.clientX - drag.x) > 12 });
    showBand();
  });
  for (const name of ["pointerup", "pointercancel"]) {
    document.addEventListener(name, (event) => {
      if (drag?.moved && name === "pointerup") select(drag.timeline, ...[drag.at, time.under(drag.timeline, event.clientX)].sort((a, b) => a - b));
      drag = null;
      showBand();
    });
  }
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a[data-stretch]");
    const timeline = link && document.getElementById(link.hash.slice(1))?.querySelector(".timeline");
    if (!timeline) return;
    // The link leads to the section's top, from where a phone would not reach the charts.
    event.preventDefault();
    select(timeline, ...link.dataset.stretch.split(",").map(Number), link.closest("tr").id);
    timeline.scrollIntoView();
  });
  const showAll = () => {
    selected = null;
    apply();
    redraw();
  };
  document.getElementById("unzoom").onclick = showAll;
  document.addEventListener("keydown", (event) => event.key === "Escape" && showAll());
  document.getElementById("unzoom").hidden = false;
  apply();
  return apply;
}
