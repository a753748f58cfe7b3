// values.js shows the values at one moment of a timeline, for the pointer, a tap or the arrow keys.

// showValues returns a function to call when the page has changed.
function showValues(page, time) {
  const tip = document.getElementById("tip");
  const cursor = document.getElementById("cursor");
  // A mouse keeps its place x as the charts move on. A tap or a key keeps its moment, at. y is from the timeline's top.
  let shown = null;

  function draw() {
    const { start, end } = time.shown();
    if (shown?.x !== undefined && shown.timeline.isConnected) shown.at = time.under(shown.timeline, shown.x);
    tip.hidden = cursor.hidden = !shown?.timeline.isConnected || shown.at < start || shown.at > end;
    if (tip.hidden) return;
    const point = pointsOf(shown.timeline, time.whole().start).find((p) => p.start <= shown.at && shown.at < p.start + p.width);
    tip.replaceChildren(
      element("b", point ? `${time.text(point.start, true)}, for ${duration(point.width)}` : `${time.text(shown.at, false)}: no readings`),
      ...(point ? rowsOf(point, page) : []).map(([name, value]) => element("div", element("span", name), element("span", value))),
    );

    const plot = plotBox(shown.timeline);
    const xOf = (at) => plot.left + plot.width * Math.min(Math.max((at - start) / (end - start), 0), 1);
    const [left, right] = point ? [xOf(point.start), xOf(point.start + point.width)] : [xOf(shown.at), xOf(shown.at)];
    place(cursor, { left: left + scrollX, top: plot.top + scrollY, width: right - left, height: chartsBottom(shown.timeline) - plot.top });
    // The tip goes on the side that has room, and above a finger that would cover it.
    const fitsRight = right + 14 + tip.offsetWidth < document.documentElement.clientWidth;
    place(tip, {
      left: Math.max(fitsRight ? right + 14 : left - 14 - tip.offsetWidth, 8) + scrollX,
      top: Math.max(plot.top + shown.y - tip.offsetHeight - 14, 4) + scrollY,
    });
  }

  function follow(event) {
    const timeline = event.target.closest?.(".timeline");
    const plot = timeline && plotBox(timeline);
    shown = plot && event.clientX >= plot.left && event.clientX <= plot.right ? {
      timeline, at: time.under(timeline, event.clientX), x: event.pointerType === "mouse" ? event.clientX : undefined, y: event.clientY - plot.top,
    } : null;
    draw();
  }

  function hide() {
    shown = null;
    draw();
  }

  document.addEventListener("pointermove", follow);
  document.addEventListener("pointerdown", follow);
  document.documentElement.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hide());
  document.addEventListener("focusout", (event) => event.target === shown?.timeline && hide());
  addEventListener("resize", hide);
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") hide();
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    const timeline = event.target.closest(".timeline");
    if (!direction || !timeline || event.altKey || event.metaKey) return;
    event.preventDefault();
    const { start, end } = time.shown();
    const step = pointsOf(timeline, 0)[0].width * (event.shiftKey ? 10 : 1);
    const at = shown?.timeline === timeline ? shown.at + direction * step : end;
    shown = { timeline, at: Math.min(Math.max(at, start), end - 1), y: 130 };
    draw();
  });
  return draw;
}

function plotBox(timeline) {
  return timeline.querySelector(".plot").getBoundingClientRect();
}

function chartsBottom(timeline) {
  return timeline.querySelector(".times").getBoundingClientRect().top;
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function place(target, lengths) {
  for (const [name, pixels] of Object.entries(lengths)) target.style[name] = `${pixels}px`;
}
