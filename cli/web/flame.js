// The flame graph. A drawing costs what is on screen, however large the tree.

import { blank, fill, find, hideTooltip, isDark, part, showTooltip, swatch, themed } from "./dom.js";
import { count, matcher, meanRate, percent, points, rateUnit } from "./format.js";
import { state, update } from "./state.js";
import { MATCH, OTHER, OVER_MATCH, changeOf, nodeAt, pathOf, search } from "./tree.js";

/** @typedef {import("./tree.js").Tree} Tree */
/**
 * @typedef {object} Box A frame, or a run of neighbours that are too narrow to tell apart.
 * @property {number} node The frame, or the run's parent.
 * @property {number} left
 * @property {number} right
 * @property {boolean} run
 * @property {boolean} marked The search found it, or something that it hides.
 */

const ROW = 19;
const NARROWEST = 3;
const ZOOM_MS = 180;

/** Hue, saturation, and lightness in the light theme and in the dark. */
const PAINTS = {
  user: [26, 88, 72, 62],
  kernel: [176, 42, 68, 56],
  process: [220, 16, 86, 70],
  missing: [48, 30, 84, 62],
  match: [292, 78, 78, 72],
  same: [220, 10, 90, 72],
  grew: [5, 88, 66, 64],
  shrank: [215, 88, 68, 64],
};

const scroller = part("flame");
const canvas = find("flame-canvas", HTMLCanvasElement);

/** @type {import("./worker.js").Built | null} */
let shown = null;
/** @type {Box[][]} By depth, from left to right. */
let rows = [];
/** @type {Uint8Array | null} */
let marks = null;
/** @type {MouseEvent | null} */
let pointer = null;
let searched = "", zoomed = 0, cursor = 0, pending = 0;
/** The weights at the left and right edges, and their glide from an earlier zoom. */
let view = [0, 1], glide = { from: view, since: -Infinity };

/** @param {keyof PAINTS} kind @param {number} [vary] From -0.5 to 0.5. @param {number} [strength] */
function paint(kind, vary = 0, strength = 1) {
  const at = isDark() ? 3 : 2, full = PAINTS[kind], none = PAINTS.same;
  const lightness = none[at] + (full[at] - none[at]) * strength + vary * 5;
  return `hsl(${full[0] + vary * 34} ${full[1] * strength}% ${lightness}%)`;
}

/** @param {Tree} tree @param {number} node */
function colourOf(tree, node) {
  if (tree.base.length) {
    const change = changeOf(tree, node);
    return change ? paint(change > 0 ? "grew" : "shrank", 0, Math.sqrt(Math.abs(change) / tree.widestChange))
      : paint("same");
  }
  const name = tree.names[tree.name[node]];
  if (tree.name[node] < tree.firstFrame) return paint("process");
  if (name === "[truncated]" || name === OTHER) return paint("missing");

  let hash = 0;
  for (let i = Math.max(0, name.length - 32); i < name.length; i++) {
    hash = Math.imul(hash ^ name.charCodeAt(i), 0x9e3779b1);
  }
  return paint(/_\[[khg]\]$/.test(name) ? "kernel" : "user", hash / 2 ** 32);
}

/** @param {Tree} tree @param {number} width */
function layOut({ child, sibling, start, weight }, width) {
  const scale = width / (view[1] - view[0]);
  rows = [[{ node: 0, left: 0, right: width, run: false, marked: false }]];

  for (const above of rows) {
    /** @type {Box[]} */
    const row = [];
    for (const parent of above) {
      for (let node = parent.run ? 0 : child[parent.node]; node; node = sibling[node]) {
        const left = Math.max(0, (start[node] - view[0]) * scale);
        const right = Math.min(width, (start[node] + weight[node] - view[0]) * scale);
        if (right <= left) continue;

        const run = right - left < NARROWEST, last = row[row.length - 1];
        const marked = Boolean(marks && marks[node] & (run ? MATCH | OVER_MATCH : MATCH));
        const joins = run && last && last.run && last.node === parent.node &&
          (last.marked === marked || right - last.left < 1);
        if (joins) Object.assign(last, { right, marked: marked || last.marked });
        else row.push({ node: run ? parent.node : node, left, right, run, marked });
      }
    }
    if (row.length) rows.push(row);
  }
}

/** @type {(tree: Tree, node: number) => number} */
const depthOf = (tree, node) => pathOf(tree, node).length;

/** @param {MouseEvent} event */
function nodeUnder(event) {
  const { left, top } = canvas.getBoundingClientRect();
  const x = event.clientX - left, row = rows[Math.floor((event.clientY - top + scroller.scrollTop) / ROW)];
  const found = row && row.find((box) => !box.run && box.left <= x && x < box.right);
  return found ? found.node : -1;
}

/** @param {Tree} tree @param {number[]} outlined */
function drawRows(tree, outlined) {
  const { clientWidth, clientHeight, scrollTop } = scroller;
  canvas.style.height = `${clientHeight}px`;
  const pen = blank(canvas, clientWidth, clientHeight), zoomDepth = depthOf(tree, zoomed);
  pen.font = `11.5px ${themed("mono")}`;
  pen.strokeStyle = themed("text");
  pen.lineWidth = 1.5;
  const letter = pen.measureText("m").width, runColour = themed("line");

  for (let depth = Math.floor(scrollTop / ROW); rows[depth] && depth * ROW < scrollTop + clientHeight; depth++) {
    const top = depth * ROW - scrollTop;
    for (const { node, left, right, run, marked } of rows[depth]) {
      const x = Math.round(left), width = Math.max(1, Math.round(right) - x - 1);
      pen.globalAlpha = !marked && !run && (marks || depth < zoomDepth) ? 0.55 : 1;
      pen.fillStyle = marked ? paint("match") : run ? runColour : colourOf(tree, node);
      pen.fillRect(x, top, width, ROW - 1);
      pen.globalAlpha = 1;
      if (run) continue;
      if (outlined.includes(node)) pen.strokeRect(x + 0.75, top + 0.75, width - 1.5, ROW - 2.5);

      const room = Math.floor((width - 7) / letter), name = tree.names[tree.name[node]];
      if (room < 3) continue;
      pen.fillStyle = "#17120e";
      pen.fillText(name.length > room ? `${name.slice(0, room - 1)}…` : name, x + 4, top + ROW / 2, width - 6);
    }
  }
}

/** @param {import("./worker.js").Built} built @param {number} node */
function factsOf({ tree, head }, node) {
  const { weight, base } = tree;
  let own = weight[node];
  for (let next = tree.child[node]; next; next = tree.sibling[next]) own -= weight[next];

  /** @type {[string, string][]} */
  const facts = [["Share", percent(weight[node], weight[0])]];
  if (base[0]) {
    facts.push(["Baseline", percent(base[node], base[0])], ["Change", `${points(changeOf(tree, node))} points`]);
  }
  if (!state.invert) facts.push(["Self", percent(Math.max(own, 0), weight[0])]);
  facts.push(["Samples", count(tree.samples[node])], ["Mean", `${meanRate(head, weight[node])} ${rateUnit(head)}`]);
  return facts;
}

function draw() {
  pending = 0;
  if (!shown || !scroller.clientWidth) return;
  const { tree } = shown, began = performance.now();

  const left = Math.max(0, 1 - (began - glide.since) / ZOOM_MS) ** 3;
  view = [tree.start[zoomed], tree.start[zoomed] + tree.weight[zoomed]]
    .map((edge, i) => edge + (glide.from[i] - edge) * left);
  if (left) redraw();
  scroller.setAttribute("aria-busy", String(left > 0));
  layOut(tree, scroller.clientWidth);
  part("flame-extent").style.height = `${rows.length * ROW}px`;

  const hovered = pointer ? nodeUnder(pointer) : -1, byKeys = scroller.matches(":focus-visible");
  drawRows(tree, byKeys ? [hovered, cursor] : [hovered]);
  canvas.style.cursor = hovered < 0 ? "" : "pointer";
  if (pointer && hovered >= 0) showTooltip(pointer, tree.names[tree.name[hovered]], factsOf(shown, hovered));
  else if (pointer) hideTooltip();

  const told = byKeys ? cursor : zoomed;
  const facts = factsOf(shown, told).map(([name, value]) => `${name.toLowerCase()} ${value}`);
  fill(part("frame"), `${tree.names[tree.name[told]]}: ${facts.join(", ")}`);
  performance.clearMeasures("flame");
  performance.measure("flame", { start: began });
}

function redraw() {
  pending = pending || requestAnimationFrame(draw);
}

/**
 * Shows a tree, or the same one with the zoom and the search of the moment.
 * @param {import("./worker.js").Built} built
 */
export function showFlame(built) {
  const { tree } = built, fresh = built !== shown, target = nodeAt(tree, state.zoom);

  if (fresh) {
    cursor = shown ? nodeAt(tree, pathOf(shown.tree, cursor)) : 0;
    glide.since = -Infinity;
  } else if (target !== zoomed) {
    cursor = target;
    if (!matchMedia("(prefers-reduced-motion)").matches) glide = { from: view, since: performance.now() };
  }
  if (fresh || state.search !== searched) {
    const result = state.search ? search(tree, matcher(state.search)) : null;
    marks = result && result.marks;
    fill(part("matches"), result ? `${percent(result.found, tree.weight[0])} matched` : "");
  }
  [shown, zoomed, searched] = [built, target, state.search];

  /** @type {[keyof PAINTS, string][]} */
  const key = tree.base.length
    ? [["grew", "share grew"], ["shrank", "share shrank"]]
    : [["process", "process"], ["user", "user"], ["kernel", "kernel"]];
  fill(part("key"), ...key.flatMap(([kind, meaning]) => [swatch(paint(kind)), meaning]));
  redraw();
}

/**
 * The frame that an arrow key leads to, among those drawn.
 * @param {Tree} tree
 * @param {string} key
 */
function neighbour(tree, key) {
  const depth = depthOf(tree, cursor);
  const nodes = (rows[key === "ArrowDown" ? depth + 1 : depth] || []).filter((box) => !box.run).map((box) => box.node);
  if (key === "ArrowUp") return tree.parent[cursor];
  if (key === "ArrowDown") {
    return nodes.filter((node) => tree.parent[node] === cursor).sort((a, b) => tree.weight[b] - tree.weight[a])[0];
  }
  return nodes[nodes.indexOf(cursor) + (key === "ArrowLeft" ? -1 : 1)];
}

scroller.addEventListener("keydown", (event) => {
  if (!shown || event.altKey || !/^(Arrow|Enter)/.test(event.key)) return;
  event.preventDefault();
  if (event.key === "Enter") return update({ zoom: pathOf(shown.tree, cursor) });

  const next = neighbour(shown.tree, event.key);
  if (next !== undefined) cursor = next;
  const top = depthOf(shown.tree, cursor) * ROW;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW - scroller.clientHeight));
  redraw();
});
canvas.addEventListener("click", (event) => {
  const node = nodeUnder(event);
  if (shown && node >= 0) update({ zoom: pathOf(shown.tree, node) });
});
canvas.addEventListener("pointermove", (event) => {
  pointer = event;
  redraw();
});
canvas.addEventListener("pointerleave", () => {
  pointer = null;
  hideTooltip();
  redraw();
});
for (const type of ["scroll", "focus", "blur"]) scroller.addEventListener(type, redraw);
new ResizeObserver(redraw).observe(scroller);
