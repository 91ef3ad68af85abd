// Numbers and times as people read them.

const whole = new Intl.NumberFormat("en");
const UNITS = /** @type {const} */ ([[1e9, "G"], [1e6, "M"], [1e3, "k"], [1, ""]]);
const DAY_MS = 86400e3;

/** @type {(n: number) => string} */
export const count = (n) => whole.format(n);

/** @type {(n: number, noun: string) => string} */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/**
 * Three digits at most.
 * @param {number} n
 */
export function short(n) {
  const [size, prefix] = UNITS.find(([least]) => n >= least) || UNITS[3];
  return `${Number((n / size).toPrecision(n < 1 ? 2 : 3))}${prefix}`;
}

/** @param {number} part @param {number} all */
export function percent(part, all) {
  const share = all ? (100 * part) / all : 0;
  return share && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/**
 * A change of share, in percentage points.
 * @type {(change: number) => string}
 */
export const points = (change) => `${change < 0 ? "−" : "+"}${Math.abs(100 * change).toFixed(1)}`;

/** @param {number} ms */
export function duration(ms) {
  if (ms < 120e3) return `${short(ms / 1e3)} s`;
  return ms < 7200e3 ? `${short(ms / 60e3)} min` : `${short(ms / 3600e3)} h`;
}

/**
 * A recording without clock data starts at the epoch.
 * @type {(ms: number) => boolean}
 */
export const isWallTime = (ms) => ms > 365 * DAY_MS;

/** @param {number} ms @param {number} stepMs How finely times must be told apart. */
export function clock(ms, stepMs) {
  if (!isWallTime(ms)) return `${Number((ms / 1e3).toFixed(2))} s`;
  const time = new Date(ms - new Date(ms).getTimezoneOffset() * 60e3).toISOString();
  return time.slice(11, stepMs >= 60e3 ? 16 : stepMs >= 1e3 ? 19 : stepMs >= 100 ? 21 : 22);
}

/** @param {import("./state.js").Range} range */
export function period({ from, to }) {
  const stepMs = to - from < 10e3 && (from % 1e3 || to % 1e3) ? 100 : 1e3;
  const day = new Date(from).toLocaleDateString("en-CA");
  const dated = isWallTime(from) && day !== new Date().toLocaleDateString("en-CA");
  return `${dated ? `${day} ` : ""}${clock(from, stepMs)} – ${clock(to, stepMs)}`;
}

/**
 * Cores for a timer, or else events a second.
 * @type {(head: Head, weight: number, ms: number | null) => number}
 */
export const rate = (head, weight, ms) =>
  ms ? weight / ms / (head.weight_unit === "nanoseconds" ? 1e6 : 1e-3) : 0;

/** @type {(head: Head) => string} */
export const rateUnit = (head) => (head.weight_unit === "nanoseconds" ? "cores" : "events/s");

/**
 * A weight's rate over the whole reply. A recording without timestamps has none.
 * @type {(head: Head, weight: number) => string}
 */
export const meanRate = (head, weight) => (head.duration_ms ? short(rate(head, weight, head.duration_ms)) : "?");

/** @type {(path: string | null) => string} */
export const baseName = (path) => (path || "[unknown]").replace(/^.*\//, "");

/**
 * Case is ignored unless the search has capitals.
 * @type {(search: string) => (name: string) => boolean}
 */
export const matcher = (search) =>
  search === search.toLowerCase()
    ? (name) => name.toLowerCase().includes(search)
    : (name) => name.includes(search);
