// The histogram of events over time. Each bar is a button that sets the date filter.

const MIN_BIN_COUNT = 12;
const OUTLIER_FRACTION = 0.1; // at each end, so that a few background dates do not set the scale

/** Return the day of the month, the month's name and the year of `day`. */
function getDayParts(day) {
  const [, dayOfMonth, month, year] = new Date(day * DAY_MS).toUTCString().split(" ");
  return [Number(dayOfMonth), month, Number(year)];
}
const formatFullDay = (day) => getDayParts(day).join(" ");
const formatYear = (day) => `${getDayParts(day)[2]}`;

function createMonthUnit(name, monthCount, format) {
  const getBin = (day) => {
    const date = new Date(day * DAY_MS);
    return Math.floor((date.getUTCFullYear() * 12 + date.getUTCMonth()) / monthCount);
  };
  return {
    name,
    format,
    getBin,
    getFirstDay: (bin) => new Date(0).setUTCFullYear(0, bin * monthCount) / DAY_MS,
  };
}

// Each unit maps a day to the number of its bin, and back. Weeks start on Monday.
const UNITS = [
  { name: "day", format: formatFullDay, getBin: (day) => day, getFirstDay: (bin) => bin },
  {
    name: "week",
    format: formatFullDay,
    getBin: (day) => Math.floor((day + 3) / 7),
    getFirstDay: (bin) => bin * 7 - 3,
  },
  createMonthUnit("month", 1, (day) => getDayParts(day).slice(1).join(" ")),
  createMonthUnit("year", 12, formatYear),
  createMonthUnit("decade", 120, (day) => `${formatYear(day)}s`),
  createMonthUnit("millennium", 12_000, formatYear),
];

/** Choose the unit and the first and last bin for `dated`, a list of events with their periods. */
function chooseScale(dated, maxBinCount) {
  const foreground = dated.filter(({ event }) => event.ground === "Foreground");
  const sample = foreground.length ? foreground : dated;
  const sortDays = (key) => Float64Array.from(sample, ({ period }) => period[key]).sort();
  const outlierCount = Math.floor(sample.length * OUTLIER_FRACTION);
  const [start, end] = [sortDays("first")[outlierCount], sortDays("last").at(-1 - outlierCount)];
  const unit = UNITS.find(({ getBin }) => getBin(end) - getBin(start) < maxBinCount);
  let [first, last] = [unit.getBin(start), unit.getBin(end)];

  // Extend the range to the nearest other events, as far as it has room.
  const periodsInUse = [...new Set(dated.map(({ period }) => period))];
  const bins = periodsInUse
    .filter((period) => unit.getBin(period.first) === unit.getBin(period.last))
    .map((period) => unit.getBin(period.first));
  const center = (first + last) / 2;
  for (const bin of bins.sort((a, b) => Math.abs(a - center) - Math.abs(b - center))) {
    if (Math.max(last, bin) - Math.min(first, bin) < maxBinCount)
      [first, last] = [Math.min(first, bin), Math.max(last, bin)];
  }
  const padding = Math.max(0, Math.ceil((MIN_BIN_COUNT - (last - first + 1)) / 2));
  return { unit, first: first - padding, last: last + padding };
}

/** Count `dated` events in bins. One whose period crosses a bin's boundary is in none. */
function countBins(dated, { unit, first, last }) {
  const createBin = (name, from, to) => ({ name, from, to, count: 0, foregroundCount: 0 });
  const bins = Array.from({ length: last - first + 1 }, (_, index) => {
    const from = unit.getFirstDay(first + index);
    return createBin(unit.format(from), from, unit.getFirstDay(first + index + 1) - 1);
  });
  const earlier = createBin("Earlier", -Infinity, bins[0].from - 1);
  const later = createBin("Later", bins.at(-1).to + 1, Infinity);
  for (const [period, group] of Map.groupBy(dated, ({ period }) => period)) {
    const bin = [earlier, later, bins[unit.getBin(period.first) - first]].find(
      (bin) => bin?.from <= period.first && period.last <= bin.to,
    );
    if (!bin) continue;
    bin.count += group.length;
    bin.foregroundCount += group.filter(({ event }) => event.ground === "Foreground").length;
  }
  return { earlier, bins, later };
}

/** Move the focus between the chart's bars with the arrow keys. Tab stops at only one of them. */
function moveBarFocus(event) {
  const bars = [...event.currentTarget.querySelectorAll("button:enabled")];
  const next = bars[bars.indexOf(event.target) + { ArrowLeft: -1, ArrowRight: 1 }[event.key]];
  if (!next) return;
  event.preventDefault();
  [event.target.tabIndex, next.tabIndex] = [-1, 0];
  next.focus();
}

/** Render the chart of `events` in a panel about `width` pixels wide. */
function renderChart(events, filter, width) {
  const dated = events
    .map((event) => ({ event, period: filter.getPeriod(event) }))
    .filter(({ period }) => period);
  if (!dated.length)
    return (
      events.length > 0 &&
      renderPanel("chart", "Events over time", "none of these events has a date")
    );
  const scale = chooseScale(dated, Math.max(MIN_BIN_COUNT, Math.floor(width / 14)));
  const { earlier, bins, later } = countBins(dated, scale);
  const allBins = [earlier, ...bins, later];
  const maxCount = Math.max(1, ...allBins.map((bin) => bin.count));

  function renderBar(bin) {
    const name =
      scale.unit.name === "week" && bins.includes(bin) ? `Week of ${bin.name}` : bin.name;
    const title = `${name}: ${formatCount(bin.count, "event")}, ${formatNumber(bin.foregroundCount)} in the foreground`;
    const click = () => setDateFilter(bin.from, bin.to);
    const fill = createElement("span", {
      "data-count": bin.count === maxCount && formatNumber(maxCount),
    });
    fill.style.setProperty("--height", `${(100 * bin.count) / maxCount}%`);
    fill.style.setProperty("--foreground-height", `${(100 * bin.foregroundCount) / bin.count}%`);
    return createElement(
      "button",
      { type: "button", tabindex: -1, disabled: !bin.count, title, "aria-label": title, click },
      bin.count && fill,
    );
  }
  const renderGroup = (className, group, names) =>
    createElement(
      `div.${className}`,
      {},
      createElement("div.bars", {}, group.map(renderBar)),
      createElement(
        "div.axis",
        {},
        names.map((name) => createElement("span", {}, name)),
      ),
    );
  const renderOverflow = (bin) => bin.count > 0 && renderGroup("overflow", [bin], [bin.name]);
  const ticks = [bins[0], width > 600 && bins[bins.length >> 1], bins.at(-1)]
    .filter(Boolean)
    .map((bin) => bin.name);
  const plot = createElement(
    "div.plot",
    { keydown: moveBarFocus },
    renderOverflow(earlier),
    renderGroup("range", bins, ticks),
    renderOverflow(later),
  );
  plot.querySelector("button:enabled")?.setAttribute("tabindex", 0);

  const undatedCount = events.length - dated.length;
  const inexactCount = dated.length - allBins.reduce((sum, bin) => sum + bin.count, 0);
  const omitted = [
    undatedCount && `${formatNumber(undatedCount)} undated`,
    inexactCount && `${formatNumber(inexactCount)} not dated to one ${scale.unit.name}`,
  ].filter(Boolean);
  const key = renderByline(
    renderGround("Foreground"),
    createElement("span.label.rest", {}, "All others"),
    omitted.length && `Not shown: ${omitted.join(", ")}`,
  );
  return renderPanel("chart", "Events over time", `by ${scale.unit.name}`, plot, key);
}
