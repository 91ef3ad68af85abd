// Load over time, stacked by group. Dragging selects the range that the views below show.

import { getJson } from "./api.js";
import { blank, fill, find, hideTooltip, make, part, press, quiet, showTooltip, swatch, themed } from "./dom.js";
import { clock, isWallTime, percent, period, rate, rateUnit, short } from "./format.js";
import { rangeOf, state, toggleFilter, update } from "./state.js";

/** @typedef {import("./state.js").Range} Range */
/** @typedef {{name: string, value: string | null, weight: number, colour: string}} Group */
/** @typedef {Range & {parts: Map<Group, number>, total: number}} Step With rates. */

const COLOURS = ["#4e86d8", "#f0923e", "#3fae8c", "#d9607a", "#9273d3", "#d9b62f", "#4db3d1", "#a3795b"];
const GREY = "#a5adb9", PALE_GREY = "#a5adb970";
const MOST_STEPS = 320;
const ROUND_MS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600,
  7200, 14400, 43200].map((seconds) => seconds * 1e3);
const LEFT = 52, RIGHT = 14, TOP = 6, BOTTOM = 22;

const canvas = find("timeline", HTMLCanvasElement);

/** @type {{head: Head, by: string, span: Range, stepMs: number, groups: Group[], steps: Step[]} | null} */
let shown = null;
/** @type {{anchor: number, range: Range | null, ofBase: boolean} | null} */
let drag = null;
/** @type {Map<string | null, string>} Groups keep their colours from one update to the next. */
let colours = new Map();

/** @type {(least: number, unit?: number) => number} */
const roundStep = (least, unit = 1) =>
  ROUND_MS.find((ms) => ms >= least && ms % unit === 0) || Math.max(1, Math.ceil(least / unit)) * unit;

/** @param {Group[]} groups */
function colourGroups(groups) {
  const named = groups.filter((group) => group.value !== null);
  const taken = named.map((group) => colours.get(group.value));
  const free = COLOURS.filter((colour) => !taken.includes(colour));
  named.forEach((group, i) => (group.colour = taken[i] || free.shift() || GREY));
  colours = new Map(named.map((group) => [group.value, group.colour]));
}

/** @param {Reply<TimelineRow>} reply @param {string} by */
function stack(reply, by) {
  /** @type {Map<string, Group>} */
  const groups = new Map();
  /** @type {Map<string, Step>} */
  const steps = new Map();

  for (const row of reply.rows) {
    const value = row.other || row[by] === null ? null : String(row[by]);
    const name = row.other ? "others" : value === null ? `no ${by}` : value;
    const id = `${value === null}${name}`, from = Date.parse(row.time);
    const group = groups.get(id) || { name, value, weight: 0, colour: row.other ? PALE_GREY : GREY };
    const step = steps.get(row.time) || { from, to: from + (row.duration_ms || 0), parts: new Map(), total: 0 };
    const height = rate(reply, row.weight, row.duration_ms);

    group.weight += row.weight;
    step.parts.set(group, (step.parts.get(group) || 0) + height);
    step.total += height;
    groups.set(id, group);
    steps.set(row.time, step);
  }
  const sorted = [...groups.values()].sort((a, b) => Number(a.value === null) - Number(b.value === null) ||
    b.weight - a.weight);
  colourGroups(sorted);
  return { groups: sorted, steps: [...steps.values()] };
}

/**
 * @param {import("./api.js").Query} query The event and the time.
 * @param {number} windowMs
 * @param {AbortSignal} signal
 */
export async function loadTimeline(query, windowMs, signal) {
  /** @type {Reply<TimelineRow>} */
  const units = await getJson("v1/profile", [...query, ["view", "totals"], ["by", "unit"], ["limit", "2"]], signal);
  const by = state.by || (units.rows.length > 1 ? "unit" : "process");
  const { from, to } = rangeOf(units), stepMs = roundStep((to - from) / MOST_STEPS, windowMs);

  // Groups that are filtered out stay in sight, faded, so that they can be chosen again.
  const reply = await getJson("v1/timeline", [
    ...query, ...state.filters.filter(([name]) => name !== by),
    ["by", by], ["step", `${stepMs}ms`], ["limit", String(COLOURS.length)],
  ], signal);
  if (drag) return false;
  shown = { head: reply, by, span: rangeOf(reply), stepMs, ...stack(reply, by) };
  showTimeline();
  return true;
}

/** The time on screen. */
export const timelineSpan = () => shown && shown.span;

/** @type {(by: string, group: Group) => boolean} */
const isChosen = (by, group) => state.filters.some(([name, value]) => name === by && value === group.value);

/** @type {(span: Range, ms: number) => number} */
const xOf = ({ from, to }, ms) =>
  LEFT + Math.max(0, Math.min(1, (ms - from) / (to - from))) * (canvas.clientWidth - LEFT - RIGHT);

/** @type {(span: Range, event: MouseEvent) => number} */
const timeAt = ({ from, to }, event) =>
  from + Math.max(0, Math.min(1, (event.offsetX - LEFT) / (canvas.clientWidth - LEFT - RIGHT))) * (to - from);

/** @param {CanvasRenderingContext2D} pen @param {Range} span @param {number} floor @param {number} most */
function drawAxes(pen, span, floor, most) {
  const width = canvas.clientWidth, tickMs = roundStep(((span.to - span.from) * 110) / width);
  const zoneMs = isWallTime(span.from) ? new Date(span.from).getTimezoneOffset() * 60e3 : 0;

  pen.textAlign = "right";
  for (const share of [0, 0.5, 1]) {
    const y = Math.round(floor - share * (floor - TOP));
    pen.fillStyle = themed("line");
    pen.fillRect(LEFT, y, width - LEFT - RIGHT, 1);
    pen.fillStyle = themed("quiet");
    pen.fillText(short(share * most), LEFT - 8, y + 1);
  }
  pen.textAlign = "center";
  for (let ms = Math.ceil((span.from - zoneMs) / tickMs) * tickMs + zoneMs; ms < span.to; ms += tickMs) {
    if (xOf(span, ms) > width - 30) break;
    pen.fillRect(Math.round(xOf(span, ms)), floor, 1, 4);
    pen.fillText(clock(ms, tickMs), xOf(span, ms), floor + 13);
  }
}

/** @param {CanvasRenderingContext2D} pen @param {Range} span @param {number} floor */
function drawRanges(pen, span, floor) {
  const dragged = drag && drag.range, ofBase = drag && drag.ofBase;
  const base = (ofBase && dragged) || state.base, range = (!ofBase && dragged) || state.range;

  pen.textAlign = "left";
  for (const { ends, colour, label } of [
    { ends: base, colour: themed("base"), label: "baseline" },
    { ends: range, colour: themed("accent"), label: "selection" },
  ]) {
    if (!ends || ends.to <= span.from || ends.from >= span.to) continue;
    const left = Math.round(xOf(span, ends.from)), width = Math.round(xOf(span, ends.to)) - left;
    pen.fillStyle = pen.strokeStyle = colour;
    pen.globalAlpha = 0.14;
    pen.fillRect(left, 0, width, floor);
    pen.globalAlpha = 1;
    pen.strokeRect(left + 0.5, 0.5, Math.max(width - 1, 0), floor);
    if (width < 64) continue;
    pen.fillRect(left, 0, pen.measureText(label).width + 10, 15);
    pen.fillStyle = themed("card");
    pen.fillText(label, left + 5, 8);
  }
}

function draw() {
  const pen = blank(canvas, canvas.clientWidth, canvas.clientHeight);
  if (!shown || shown.span.to <= shown.span.from) return;
  const { by, span, groups, steps } = shown, floor = canvas.clientHeight - BOTTOM;
  const peak = Math.max(...steps.map((step) => step.total), 0) || 1, decade = 10 ** Math.floor(Math.log10(peak));
  const most = decade * ([1, 1.2, 1.6, 2, 2.4, 3, 4, 5, 6, 8].find((n) => n * decade >= peak) || 10);
  const filtered = groups.some((group) => isChosen(by, group));

  pen.font = "11px system-ui, sans-serif";
  drawAxes(pen, span, floor, most);
  for (const step of steps) {
    const left = Math.round(xOf(span, step.from)), width = Math.round(xOf(span, step.to)) - left;
    let y = floor;
    for (const group of groups) {
      const height = ((step.parts.get(group) || 0) / most) * (floor - TOP);
      pen.globalAlpha = filtered && !isChosen(by, group) ? 0.2 : 1;
      pen.fillStyle = group.colour;
      pen.fillRect(left, Math.round(y - height), width > 5 ? width - 1 : width, Math.round(y) - Math.round(y - height));
      y -= height;
    }
  }
  pen.globalAlpha = 1;
  drawRanges(pen, span, floor);
}

export function showTimeline() {
  draw();
  if (!shown) return;
  const { head, by, groups } = shown;

  fill(part("timeline-title"), head.weight_unit === "nanoseconds" ? "Cores" : "Events/s");
  find("by", HTMLSelectElement).value = by;
  fill(part("legend"), ...groups.map((group) => {
    const { name, value } = group;
    const button = make("button", { value: `${by}=${name}`, title: name, disabled: value === null },
      swatch(group.colour), make("bdi", {}, by === "object" ? name.replace(/^.*\//, "") : name),
      quiet(percent(group.weight, head.weight)));
    button.onclick = () => toggleFilter(by, name);
    press(button, isChosen(by, group));
    return button;
  }));
}

/** Empties it, when there is nothing true to show. */
export function clearTimeline() {
  shown = null;
  fill(part("legend"));
  draw();
}

canvas.addEventListener("pointerdown", (event) => {
  if (!shown || event.button) return;
  drag = { anchor: timeAt(shown.span, event), range: null, ofBase: event.shiftKey };
  canvas.setPointerCapture(event.pointerId);
});

canvas.addEventListener("pointermove", (event) => {
  if (!shown) return;
  const { head, span, stepMs, groups, steps } = shown, ms = timeAt(span, event);

  if (drag && (drag.range || Math.abs(xOf(span, drag.anchor) - event.offsetX) > 3)) {
    drag.range = {
      from: Math.max(span.from, Math.floor(Math.min(drag.anchor, ms) / stepMs) * stepMs),
      to: Math.min(span.to, Math.ceil(Math.max(drag.anchor, ms) / stepMs) * stepMs),
    };
    showTooltip(event, period(drag.range), []);
    return draw();
  }
  const step = steps.find(({ from, to }) => from <= ms && ms < to);
  if (!step) return hideTooltip();
  showTooltip(event, period(step), groups.filter((group) => step.parts.has(group))
    .map((group) => [group.name, `${short(step.parts.get(group) || 0)} ${rateUnit(head)}`]));
});

canvas.addEventListener("pointerup", () => {
  if (!drag) return;
  const { ofBase } = drag, range = drag.range && drag.range.from < drag.range.to ? drag.range : null;
  drag = null;
  hideTooltip();
  update(ofBase ? { base: range } : { range });
});

canvas.addEventListener("pointerleave", () => {
  drag = null;
  hideTooltip();
  draw();
});

canvas.addEventListener("keydown", (event) => {
  const direction = ["ArrowLeft", "", "ArrowRight"].indexOf(event.key) - 1;
  if (!shown || event.altKey || Math.abs(direction) !== 1 || shown.span.to <= shown.span.from) return;
  event.preventDefault();

  const { span } = shown, stride = roundStep((span.to - span.from) / 30, shown.stepMs);
  let { from, to } = state.range || { from: Math.max(span.from, span.to - stride), to: span.to };
  if (state.range) {
    const shift = direction > 0 ? Math.min(stride, span.to - to)
      : -Math.min(stride, event.shiftKey ? to - from : from - span.from);
    if (!event.shiftKey) from += shift;
    to += shift;
  }
  if (from < to) update({ range: { from, to } }, Boolean(state.range));
});

new ResizeObserver(draw).observe(canvas);
