// The tables of functions and of branches.

import { fill, make, part, quiet } from "./dom.js";
import { baseName, count, matcher, meanRate, percent, points, rateUnit } from "./format.js";
import { state, toggleFilter, update } from "./state.js";

/** @typedef {import("./dom.js").Content} Content */
/**
 * @template Row
 * @typedef {{title: string, kind: string, sort?: string, cell: (row: Row) => Content[]}} Column
 */

export const MOST_ROWS = 200;

/** @param {number} weight @param {number} all */
function share(weight, all) {
  const bar = make("span", {});
  bar.style.width = `${all ? (100 * weight) / all : 0}%`;
  return [make("span", { className: "meter" }, bar), percent(weight, all)];
}

/** @type {(symbol: string | null) => Content} */
const searchButton = (symbol) => symbol === null ? "[unknown]" : make("button", {
  value: symbol,
  title: `${symbol}\nFind in the flame graph`,
  onclick: () => update({ view: "flame", search: symbol, sort: "", zoom: [] }),
}, symbol);

/** @type {(path: string | null) => Content} */
const objectButton = (path) => path === null ? "" : make("button", {
  value: path,
  title: `${path}\nShow only this object`,
  onclick: () => toggleFilter("object", path),
}, baseName(path));

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => (string | null)[]} namesOf What the search looks at.
 * @param {string} sorted
 * @param {(a: Row, b: Row) => number} [order] Of the rows that are shown, if it is not that of `rows`.
 */
function showTable(columns, rows, namesOf, sorted, order = () => 0) {
  const matches = matcher(state.search);
  const found = state.search ? rows.filter((row) => namesOf(row).some((name) => name && matches(name))) : rows;
  const heads = columns.map(({ title, kind, sort }) => {
    const head = make("th", { className: kind },
      sort ? make("button", { value: `sort ${sort}`, onclick: () => update({ sort }) }, title) : title);
    if (sort === sorted) head.setAttribute("aria-sort", "descending");
    return head;
  });
  const lines = found.slice(0, MOST_ROWS).sort(order).map((row) =>
    make("tr", {}, ...columns.map(({ kind, cell }) => make("td", { className: kind }, ...cell(row)))));

  fill(part("rows"), make("table", {}, make("thead", {}, make("tr", {}, ...heads)), make("tbody", {}, ...lines)));
  fill(part("matches"), state.search ? `${count(found.length)} matched` : "");
  fill(part("frame"), found.length < MOST_ROWS ? "All rows are shown."
    : `The ${MOST_ROWS} largest rows are shown; the search reaches the others.`);
}

/** @param {Reply<FunctionRow>} reply @param {string} sort */
export function showFunctions(reply, sort) {
  showTable([
    { title: "Self", kind: "share", sort: "weight", cell: (row) => share(row.weight, reply.weight) },
    { title: "With callees", kind: "share", sort: "total", cell: (row) => share(row.total_weight, reply.weight) },
    { title: `Self, ${rateUnit(reply)}`, kind: "number wide", cell: (row) => [meanRate(reply, row.weight)] },
    { title: "Samples", kind: "number", cell: (row) => [count(row.samples)] },
    { title: "Function", kind: "name", cell: (row) => [searchButton(row.symbol)] },
    { title: "Object", kind: "object", cell: (row) => [objectButton(row.object)] },
  ], reply.rows, (row) => [row.symbol], sort);
}

/** @typedef {{symbol: string | null, object: string | null, now: number, before: number}} Change Of shares. */

/**
 * Functions are matched by name, so that two builds compare. The largest changes come first.
 * @param {Reply<FunctionRow>} reply
 * @param {Reply<FunctionRow>} baseline
 */
export function compareFunctions(reply, baseline) {
  /** @type {Map<string | null, Change>} */
  const changes = new Map();
  for (const side of [reply, baseline]) {
    for (const { symbol, object, weight } of side.rows) {
      if (!weight) continue;
      const change = changes.get(symbol) || { symbol, object, now: 0, before: 0 };
      change[side === reply ? "now" : "before"] += weight / side.weight;
      changes.set(symbol, change);
    }
  }
  return [...changes.values()].sort((a, b) => Math.abs(b.now - b.before) - Math.abs(a.now - a.before));
}

/** @param {Change[]} changes */
export function showChanges(changes) {
  showTable([
    {
      title: "Change, points", kind: "number wide",
      cell: ({ now, before }) => [make("b", { className: now < before ? "shrank" : "grew" }, points(now - before))],
    },
    { title: "Self", kind: "share", cell: (row) => share(row.now, 1) },
    { title: "Baseline", kind: "share", cell: (row) => share(row.before, 1) },
    { title: "Function", kind: "name", cell: (row) => [searchButton(row.symbol)] },
    { title: "Object", kind: "object", cell: (row) => [objectButton(row.object)] },
  ], changes, (row) => [row.symbol], "", (a, b) => b.now - b.before - (a.now - a.before));
}

/** @param {Place} place */
function placeCell({ object, offset, symbol, symbol_offset: within }) {
  const [name, rest] = symbol === null ? [baseName(object), offset] : [symbol, within];
  return [make("span", { className: "place", title: `${name}\n${object}` },
    make("bdi", {}, name), quiet(rest && rest !== "0x0" ? `+${rest}` : ""))];
}

/** @param {Reply<BranchRow>} reply @param {string} sort */
export function showBranches(reply, sort) {
  /** @type {Column<BranchRow>[]} */
  const columns = [
    { title: "Share", kind: "share", cell: (row) => share(row.count, reply.count || 0) },
    { title: "Count", kind: "number", sort: "count", cell: (row) => [count(row.count)] },
  ];
  // What the hardware does not report has no column, rather than one of zeroes.
  const has = (/** @type {keyof BranchRow} */ field) => reply.rows.some((row) => row[field] !== null);
  if (has("mispredicted")) {
    columns.push({
      title: "Mispredicted", kind: "share", sort: "mispredicted",
      cell: (row) => share(row.mispredicted || 0, row.count),
    });
  }
  if (has("cycles")) {
    columns.push({
      title: "Mean cycles", kind: "number wide", sort: "cycles",
      cell: (row) => [((row.cycles || 0) / row.count).toFixed(1)],
    });
  }
  if (has("taken_share")) {
    columns.push({
      title: "Taken", kind: "number",
      cell: (row) => [row.taken_share === null ? "" : percent(row.taken_share, 1)],
    });
  }
  if (has("type")) columns.push({ title: "Type", kind: "number", cell: (row) => [row.type || ""] });
  columns.push(
    { title: "From", kind: "name", cell: (row) => placeCell(row.from) },
    { title: "To", kind: "name", cell: (row) => placeCell(row.to) },
    { title: "Object", kind: "object narrow", cell: (row) => [objectButton(row.from.object)] },
  );
  showTable(columns, reply.rows, (row) => [row.from.symbol, row.to.symbol], sort);
}
