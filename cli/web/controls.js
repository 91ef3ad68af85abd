// The buttons, fields and keys. They change the state, and show it.

import { fill, find, make, part, press } from "./dom.js";
import { counted } from "./format.js";
import { FILTERS, GROUPS, VIEWS, changes, state, toggleFilter, update } from "./state.js";
import { timelineSpan } from "./timeline.js";

const PERIODS = {
  "1m": "Last minute", "5m": "Last 5 minutes", "15m": "Last 15 minutes", "1h": "Last hour",
  "6h": "Last 6 hours", "all": "All that is kept",
};

const searchField = find("search", HTMLInputElement), filterField = find("filter", HTMLInputElement);
const eventMenu = find("event", HTMLSelectElement), periodMenu = find("last", HTMLSelectElement);
const groupMenu = find("by", HTMLSelectElement);
const darkSystem = matchMedia("(prefers-color-scheme: dark)");

/** @type {(value: string, text: string) => HTMLOptionElement} */
const option = (value, text) => make("option", { value }, text);

/** @type {(status: Status) => string} */
export const periodOf = (status) => state.last || (status.source.kind === "live" ? "5m" : "all");

const isFollowing = () => !state.span && !state.range;

function toggleLive() {
  const span = timelineSpan();
  if (!isFollowing()) update({ span: null, range: null });
  else if (span && span.from < span.to) update({ span });
}

/** The first baseline is the time just before the selection or, if there is none, half the timeline. */
function toggleCompare() {
  const span = timelineSpan(), { range } = state;
  if (state.base || !span) return update({ base: null });
  if (!range) {
    const unit = span.to - span.from < 10e3 ? 100 : 1e3;
    const middle = Math.round((span.from + span.to) / 2 / unit) * unit;
    if (span.from >= middle || middle >= span.to) return;
    return update({ base: { from: span.from, to: middle }, range: { from: middle, to: span.to } });
  }
  const length = range.to - range.from;
  update({
    base: range.from > span.from
      ? { from: Math.max(span.from, range.from - length), to: range.from }
      : { from: range.to, to: range.to + length },
  });
}

function applyTheme() {
  const chosen = localStorage.getItem("theme");
  document.documentElement.classList.toggle("dark", chosen ? chosen === "dark" : darkSystem.matches);
  changes.dispatchEvent(new Event("change"));
}

function stepBack() {
  const menu = find("download", HTMLDetailsElement);
  if (menu.open) menu.open = false;
  else if (state.search) update({ search: "" });
  else if (state.zoom.length && state.view === "flame") update({ zoom: [] });
  else update({ range: null, base: null });
}

/** @type {[id: string, key: string, action: () => void][]} */
const ACTIONS = [
  ["live", "p", toggleLive],
  ["compare", "d", toggleCompare],
  ["swap", "x", () => update({ base: state.range || timelineSpan(), range: state.base })],
  ["invert", "i", () => update({ invert: !state.invert, zoom: [] })],
  ["narrow", "", () => update({ span: state.range, range: null })],
  ["unselect", "", () => update({ range: null, base: null })],
  ["search", "/", () => searchField.focus()],
  ["filter", "f", () => filterField.focus()],
  ["help", "?", () => find("keys", HTMLDialogElement).showModal()],
  ["theme", "t", () => {
    localStorage.setItem("theme", document.documentElement.classList.contains("dark") ? "light" : "dark");
    applyTheme();
  }],
];
VIEWS.forEach((view, i) => ACTIONS.push([`view-${view}`, String(i + 1), () => update({ view, sort: "" })]));

export function showState() {
  for (const view of VIEWS) press(part(`view-${view}`), view === state.view);
  press(part("invert"), state.invert);
  press(part("compare"), Boolean(state.base));
  press(part("live"), isFollowing());
  fill(part("live"), isFollowing() ? "Live" : "Paused");
  part("invert").hidden = state.view !== "flame";
  part("compare").hidden = state.view === "branches";
  part("swap").hidden = state.view === "branches" || !state.base;
  part("selection").hidden = !state.range;
  if (searchField.value !== state.search) searchField.value = state.search;
  fill(part("filters"), ...state.filters.map(([name, value]) => make("button", {
    value: `${name}=${value}`, title: "Remove this filter", onclick: () => toggleFilter(name, value),
  }, `${name}=`, make("bdi", {}, value))));
}

/** @param {Status} status @param {SampledEvent | undefined} event */
export function showStatus(status, event) {
  const { kind, state: progress } = status.source;
  const source = [
    kind === "replay" && (progress === "finished" ? "recording" : "reading a recording…"),
    status.host,
    status.cpus && counted(status.cpus, "CPU"),
  ];
  fill(part("source"), source.filter(Boolean).join(" · "));
  document.title = status.host ? `perftap · ${status.host}` : "perftap";
  part("live").hidden = progress === "finished";

  fill(eventMenu, ...status.events.map((each) =>
    option(eventId(status, each), each.state === "running" ? each.name : `${each.name} (${each.state})`)));
  const last = periodOf(status), periods = new Map(Object.entries(PERIODS));
  if (!periods.has(last)) periods.set(last, `Last ${last}`);
  if (state.span) periods.set("", "Fixed period");
  fill(periodMenu, ...[...periods].map(([value, text]) => option(value, text)));

  // Setting the same value again would disturb a menu that is open.
  const eventValue = event ? eventId(status, event) : "", periodValue = state.span ? "" : last;
  if (eventMenu.value !== eventValue) eventMenu.value = eventValue;
  if (periodMenu.value !== periodValue) periodMenu.value = periodValue;
}

/**
 * Its name, or its index if that is shared.
 * @type {(status: Status, event: SampledEvent) => string}
 */
export const eventId = ({ events }, event) =>
  events.filter(({ name }) => name === event.name).length > 1 ? String(events.indexOf(event)) : event.name;

for (const [id, , action] of ACTIONS) part(id).onclick = action;
fill(groupMenu, ...GROUPS.map((group) => option(group, group)));
groupMenu.onchange = () => update({ by: groupMenu.value });
eventMenu.onchange = () => update({ event: eventMenu.value, sort: "", zoom: [] });
periodMenu.onchange = () => update({ last: periodMenu.value, span: null, range: null });
searchField.oninput = () => update({ search: searchField.value }, Boolean(state.search));
filterField.oninput = () => filterField.setCustomValidity("");

part("filter-form").onsubmit = (event) => {
  event.preventDefault();
  const text = filterField.value.trim(), [, name, value] = /^(\w+)\s*=\s*(.+)$/.exec(text) || ["", "match", text];
  if (!FILTERS.includes(name.toLowerCase())) {
    filterField.setCustomValidity(`Filter by one of ${FILTERS.join(", ")}.`);
    filterField.reportValidity();
  } else if (value) {
    filterField.value = "";
    toggleFilter(name.toLowerCase(), value);
  }
};

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  const { target, key } = event;

  if (key === "Escape" && target !== filterField) stepBack();
  if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) {
    if (key === "Escape" || (key === "Enter" && target === searchField)) target.blur();
    return;
  }
  const found = ACTIONS.find((action) => action[1] === key);
  if (!found || part(found[0]).hidden) return;
  event.preventDefault();
  found[2]();
});

darkSystem.onchange = applyTheme;
applyTheme();
