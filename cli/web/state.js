// All that the user has chosen. It lives in the URL, so that Back works and a view can be shared.

/** @typedef {import("./api.js").Query} Query */
/** @typedef {{from: number, to: number}} Range In Unix milliseconds. */
/**
 * @typedef {object} State An empty text stands for the default.
 * @property {string} view
 * @property {string} event
 * @property {string} last The timeline's length, while it follows the present.
 * @property {Range | null} span The timeline's ends, while it stands still.
 * @property {Range | null} range The selection.
 * @property {Range | null} base What it is compared with.
 * @property {string} by
 * @property {Query} filters
 * @property {string} sort
 * @property {boolean} invert
 * @property {string} search
 * @property {string[]} zoom The names from the root to the frame that fills the width.
 */

export const VIEWS = ["flame", "functions", "branches"];
export const GROUPS = ["unit", "process", "comm", "pid", "container", "pod_uid", "cgroup", "object"];
export const FILTERS = [...GROUPS, "tid", "match"];

const TEXTS = /** @type {const} */ (["view", "event", "last", "by", "sort", "search"]);
const RANGES = /** @type {const} */ (["span", "range", "base"]);

const fragment = () => new URLSearchParams(location.hash.slice(1));

/** @returns {State} */
function parse() {
  const keys = fragment();
  const text = (/** @type {string} */ name) => keys.get(name) || "";
  const range = (/** @type {string} */ name) => {
    const [from, to] = text(name).split("-").map(Number);
    return from < to && to < 8e15 ? { from, to } : null;
  };
  return {
    view: VIEWS.includes(text("view")) ? text("view") : VIEWS[0],
    event: text("event"),
    last: text("last"),
    span: range("span"),
    range: range("range"),
    base: range("base"),
    by: GROUPS.includes(text("by")) ? text("by") : "",
    filters: [...keys].filter(([name]) => FILTERS.includes(name)),
    sort: text("sort"),
    invert: text("invert") === "1",
    search: text("search"),
    zoom: keys.getAll("zoom"),
  };
}

function url() {
  const keys = new URLSearchParams(state.filters);
  for (const name of TEXTS) if (state[name]) keys.set(name, state[name]);
  for (const name of RANGES) {
    const range = state[name];
    if (range) keys.set(name, `${range.from}-${range.to}`);
  }
  if (state.invert) keys.set("invert", "1");
  for (const name of state.zoom) keys.append("zoom", name);
  return `#${keys}`;
}

export const state = parse();
export const changes = new EventTarget();

/** @param {Partial<State>} change @param {boolean} [minor] If so, Back passes over it. */
export function update(change, minor = false) {
  Object.assign(state, change);
  changes.dispatchEvent(new Event("change"));
  if (url() !== location.hash) history[minor ? "replaceState" : "pushState"](null, "", url());
}

/** @param {string} name @param {string} value */
export function toggleFilter(name, value) {
  const filters = state.filters.filter((pair) => pair[0] !== name || pair[1] !== value);
  if (filters.length === state.filters.length) filters.push([name, value]);
  update({ filters, zoom: [] });
}

/** Moves a token from the URL to the browser's storage, so that a copied link holds none. */
export function takeToken() {
  const token = (fragment().get("token") || "").replace(/ /g, "+");
  if (/^[!-~]+$/.test(token)) localStorage.setItem("token", token);
  if (token) history.replaceState(null, "", url());
  return localStorage.getItem("token") || "";
}

/**
 * The daemon would read a small number as seconds.
 * @type {(range: Range) => Query}
 */
export const between = ({ from, to }) => [
  ["from", new Date(from).toISOString()],
  ["to", new Date(to).toISOString()],
];

/** @type {(head: Head) => Range} */
export const rangeOf = (head) => ({ from: Date.parse(head.from), to: Date.parse(head.to) });

addEventListener("popstate", () => {
  Object.assign(state, parse());
  changes.dispatchEvent(new Event("change"));
});
