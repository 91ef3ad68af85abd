// A flame graph's frames, as flat arrays that pass between threads without a copy.

/**
 * @typedef {object} Tree Node 0 is the root, and so also stands for "none". Parents come first.
 * @property {string[]} names
 * @property {number} firstFrame Names before this one are not functions: the root and processes.
 * @property {Uint32Array} name
 * @property {Uint32Array} parent
 * @property {Uint32Array} child The first by name, so that frames keep their places over time.
 * @property {Uint32Array} sibling
 * @property {Float64Array} start The weight to its left.
 * @property {Float64Array} weight
 * @property {Float64Array} samples
 * @property {Float64Array} base Its weight in the baseline.
 * @property {number} widestChange The largest change of any node's share.
 */

/** Stacks that the daemon has left out or forgotten. */
export const OTHER = "[other]";

/** Finds a node by its parent and its name. A Map with a million keys is ten times slower. */
class Trie {
  /** @param {number} capacity */
  constructor(capacity) {
    this.size = 1;
    this.name = new Uint32Array(capacity);
    this.parent = new Uint32Array(capacity);
    this.shift = Math.clz32(capacity) - 1;
    this.slots = new Uint32Array(2 ** (32 - this.shift));
  }

  /** @param {number} parent @param {number} name @param {boolean} add Else a missing one is 0. */
  child(parent, name, add) {
    const { slots } = this;
    let at = (Math.imul(parent, 0x9e3779b1) + Math.imul(name, 0x85ebca6b)) >>> this.shift;
    for (; slots[at]; at = (at + 1) & (slots.length - 1)) {
      if (this.parent[slots[at]] === parent && this.name[slots[at]] === name) return slots[at];
    }
    if (!add) return 0;
    this.parent[this.size] = parent;
    this.name[this.size] = name;
    return (slots[at] = this.size++);
  }
}

/** @type {(row: TreeReply["rows"][0]) => string} */
const processOf = (row) => (row.process === null ? "[unknown]" : row.process);

/**
 * Numbers the names in the order that they are drawn in.
 * @param {TreeReply} reply
 */
function listNames(reply) {
  const processes = [...new Set(reply.rows.map(processOf))].sort();
  const frames = [...new Set(reply.names)].sort();
  const firstFrame = 1 + processes.length;
  return {
    all: ["all", ...processes, ...frames, OTHER],
    firstFrame,
    processes: new Map(processes.map((name, i) => [name, 1 + i])),
    frames: new Map(frames.map((name, i) => [name, firstFrame + i])),
  };
}

/**
 * Calls `visit` for each row, with the numbers of its names from the top of the graph down. A name
 * without a number is 0, which no node but the root has.
 * @param {TreeReply} reply
 * @param {ReturnType<typeof listNames>} names
 * @param {boolean} invert
 * @param {(path: number[], row: {weight: number, samples: number}) => void} visit
 */
function forEachStack(reply, names, invert, visit) {
  const numbers = reply.names.map((name) => names.frames.get(name) || 0);
  for (const row of reply.rows) {
    const path = [];
    /** @type {number | null} */
    let node = row.node;
    for (; node !== null && reply.nodes[node]; node = reply.nodes[node][0]) {
      path.push(numbers[reply.nodes[node][1]]);
    }
    path.push(names.processes.get(processOf(row)) || 0);
    visit(invert ? path : path.reverse(), row);
  }
  if (reply.other.weight) visit([names.all.length - 1], reply.other);
}

/**
 * The most nodes that the reply can make.
 * @param {TreeReply} reply
 */
function countFrames(reply) {
  const depths = new Uint32Array(reply.nodes.length);
  reply.nodes.forEach(([parent], i) => (depths[i] = 1 + (parent === null ? 0 : depths[parent])));
  return reply.rows.reduce((sum, row) => sum + 1 + (depths[row.node] || 0), 2);
}

/**
 * Links each node's children in the order of their names, and places them.
 * @param {Tree} tree
 */
function arrange({ names, name, parent, child, sibling, start, weight }) {
  const firstNamed = new Uint32Array(names.length), nextNamed = new Uint32Array(name.length);
  for (let node = 1; node < name.length; node++) {
    nextNamed[node] = firstNamed[name[node]];
    firstNamed[name[node]] = node;
  }
  for (const first of firstNamed.reverse()) {
    for (let node = first; node; node = nextNamed[node]) {
      sibling[node] = child[parent[node]];
      child[parent[node]] = node;
    }
  }
  for (let node = 0; node < name.length; node++) {
    for (let next = child[node], left = start[node]; next; next = sibling[next]) {
      start[next] = left;
      left += weight[next];
    }
  }
}

/** @param {TreeReply} reply @param {TreeReply | null} baseline @param {boolean} invert */
export function buildTree(reply, baseline, invert) {
  const names = listNames(reply), capacity = countFrames(reply), trie = new Trie(capacity);
  const weight = new Float64Array(capacity), samples = new Float64Array(capacity);

  forEachStack(reply, names, invert, (path, row) => {
    let node = 0;
    for (const name of path) {
      node = trie.child(node, name, true);
      weight[node] += row.weight;
      samples[node] += row.samples;
    }
  });
  weight[0] = reply.weight;
  samples[0] = reply.samples;

  const { size } = trie;
  /** @type {Tree} */
  const tree = {
    names: names.all,
    firstFrame: names.firstFrame,
    name: trie.name.slice(0, size),
    parent: trie.parent.slice(0, size),
    child: new Uint32Array(size),
    sibling: new Uint32Array(size),
    start: new Float64Array(size),
    weight: weight.slice(0, size),
    samples: samples.slice(0, size),
    base: new Float64Array(baseline ? size : 0),
    widestChange: 0,
  };
  arrange(tree);
  if (!baseline) return tree;

  forEachStack(baseline, names, invert, (path, row) => {
    for (let i = 0, node = 0; i < path.length && (node = trie.child(node, path[i], false)); i++) {
      tree.base[node] += row.weight;
    }
  });
  tree.base[0] = baseline.weight;
  for (let node = 1; node < size; node++) {
    tree.widestChange = Math.max(tree.widestChange, Math.abs(changeOf(tree, node)));
  }
  return tree;
}

/**
 * Of its share of the whole; 0 if there is nothing to compare with.
 * @type {(tree: Tree, node: number) => number}
 */
export const changeOf = ({ weight, base }, node) =>
  base[0] ? weight[node] / weight[0] - base[node] / base[0] : 0;

/** @param {Tree} tree @param {number} node */
export function pathOf(tree, node) {
  const path = [];
  for (; node; node = tree.parent[node]) path.push(tree.names[tree.name[node]]);
  return path.reverse();
}

/**
 * Follows the names as far as they lead.
 * @param {Tree} tree
 * @param {string[]} path
 */
export function nodeAt(tree, path) {
  let node = 0;
  for (const name of path) {
    let next = tree.child[node];
    while (next && tree.names[tree.name[next]] !== name) next = tree.sibling[next];
    if (!next) break;
    node = next;
  }
  return node;
}

export const MATCH = 1, UNDER_MATCH = 2, OVER_MATCH = 4;

/**
 * Marks each node, and sums the weight of the stacks that match, each counted once.
 * @param {Tree} tree
 * @param {(name: string) => boolean} matches
 */
export function search({ names, name, parent, weight }, matches) {
  const named = Uint8Array.from(names, (text) => (matches(text) ? MATCH : 0));
  const marks = new Uint8Array(name.length);
  let found = 0;

  for (let node = 1; node < name.length; node++) {
    marks[node] = named[name[node]] | (marks[parent[node]] ? UNDER_MATCH : 0);
    if (marks[node] === MATCH) found += weight[node];
  }
  for (let node = name.length - 1; node; node--) {
    if (marks[node] & (MATCH | OVER_MATCH)) marks[parent[node]] |= OVER_MATCH;
  }
  return { marks, found };
}
