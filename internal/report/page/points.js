// points.js reads the numbers behind the charts. The format of data-values is described in chart/values.go.

// The width of a chart's own coordinates, as in chart/drawing.go.
const GRID_WIDTH = 1920;

// timeOf gives the page's times, in ms on the exporter's clock.
function timeOf(page) {
  const time = {
    // view is the part that the charts show, if that is not all.
    view: null,
    whole: () => ({ start: page.dataset.now - page.dataset.length, end: Number(page.dataset.now) }),
    shown: () => time.view ?? time.whole(),
    under(timeline, x) {
      const [plot, { start, end }] = [plotBox(timeline), time.shown()];
      return start + Math.min(Math.max((x - plot.left) / plot.width, 0) * (end - start), end - start - 1);
    },
    // text has the date if the page covers more than one day, and is exact to the millisecond on request.
    text(at, exact) {
      const { start, end } = time.whole();
      if (!page.dataset.origin) return `${((at - start) / 1000).toFixed(exact ? 3 : 0)} s`;
      const local = (moment) => {
        const [, offset] = page.dataset.zones.split(";").map((zone) => zone.split(",").map(Number)).findLast(([from], i) => i === 0 || from <= moment);
        return new Date(Number(page.dataset.origin) + moment + offset).toISOString().replace("T", " ");
      };
      const oneDay = local(start).slice(0, 10) === local(end).slice(0, 10);
      return local(exact ? at : at + 500).slice(oneDay ? 11 : 0, exact ? 23 : 19).replace(/\.000$/, "");
    },
  };
  return time;
}

function pointsOf(timeline, pageStart) {
  return timeline.dataset.values.split(";").map((row) => {
    const [start, width, minClock, maxClock, meanClock, minPower, maxPower, meanPower, minCelsius, maxCelsius, utilization, idle, observed, ...throttled] =
      row.split(",").map((field) => (field === "" ? null : Number(field)));
    return { start: pageStart + start, width, minClock, maxClock, meanClock, minPower, maxPower, meanPower, minCelsius, maxCelsius, utilization, idle, observed, throttled };
  });
}

// sumOf returns one point in place of several.
function sumOf(points) {
  const known = (key) => points.filter((p) => p[key] !== null);
  const extreme = (pick, key) => (known(key).length ? pick(...known(key).map((p) => p[key])) : null);
  const total = (some, of) => some.reduce((sum, p) => sum + of(p), 0);
  const mean = (key, weight = (p) => p.observed) => {
    const all = total(known(key), weight);
    return all ? Math.round(total(known(key), (p) => p[key] * weight(p)) / all) : null;
  };
  return {
    minClock: extreme(Math.min, "minClock"), maxClock: extreme(Math.max, "maxClock"), meanClock: mean("meanClock", (p) => p.observed * (100 - p.idle)),
    minPower: extreme(Math.min, "minPower"), maxPower: extreme(Math.max, "maxPower"), meanPower: mean("meanPower"),
    minCelsius: extreme(Math.min, "minCelsius"), maxCelsius: extreme(Math.max, "maxCelsius"),
    utilization: mean("utilization"), idle: mean("idle"), observed: total(points, (p) => p.observed),
    throttled: points[0].throttled.map((_, i) => total(points, (p) => p.throttled[i])),
  };
}

// rowsOf returns the names and values of what a point knows.
function rowsOf(point, page) {
  const range = (low, high, unit) => low !== null && (low === high ? `${low} ${unit}` : `${low} to ${high} ${unit}`);
  const mean = (low, high, value, unit) => value !== null && low !== high && `${value} ${unit}`;
  const causes = page.dataset.causes.split(",");
  return [
    ["SM clock", range(point.minClock, point.maxClock, "MHz")],
    ["Mean clock while busy", mean(point.minClock, point.maxClock, point.meanClock, "MHz")],
    ...point.throttled.map((millis, i) => [
      `Throttled: ${causes[i]}`,
      millis && `${duration(millis)} (${Math.round(100 * Math.min(millis / point.observed, 1))}%)`,
    ]),
    ["Utilisation", point.utilization !== null && `${point.utilization}%`],
    ["Idle", point.idle && `${point.idle}% of the time`],
    ["Power", range(point.minPower, point.maxPower, "W")],
    ["Mean power", mean(point.minPower, point.maxPower, point.meanPower, "W")],
    ["Temperature", range(point.minCelsius, point.maxCelsius, "°C")],
  ].filter(([, value]) => value);
}

function duration(millis) {
  const units = [[2 * 86400e3, 86400e3, "days"], [2 * 3600e3, 3600e3, "h"], [120e3, 60e3, "min"], [1000, 1000, "s"]];
  const [, size, unit] = units.find(([from]) => millis >= from) ?? [0, 1, "ms"];
  return `${Number((millis / size).toFixed(millis < 10 * size ? 1 : 0))} ${unit}`;
}
