// Fetches stacks and builds their tree, off the thread that draws: a reply can be tens of MB.

import { Refusal, credentials, getAllRows } from "./api.js";
import { buildTree } from "./tree.js";

/** @typedef {import("./api.js").Query} Query */
/** @typedef {{token: string, query: Query, baseQuery: Query | null, invert: boolean}} Order */
/** @typedef {{tree: import("./tree.js").Tree, head: Head, baseHead: Head | null}} Built */

let current = new AbortController();

/** @type {(reply: TreeReply) => Head} */
const headOf = (reply) => Object.assign({}, reply, { names: null, nodes: null, rows: null });

self.onmessage = async (/** @type {MessageEvent<Order>} */ { data: order, ports: [port] }) => {
  current.abort();
  current = new AbortController();
  credentials.token = order.token;

  const { signal } = current;
  const get = (/** @type {Query} */ query) =>
    getAllRows([...query, ["format", "tree"], ["by", "process"]], signal);
  try {
    const [reply, baseline] = await Promise.all([get(order.query), order.baseQuery && get(order.baseQuery)]);
    const tree = buildTree(reply, baseline, order.invert);
    const buffers = Object.values(tree).flatMap((value) => (ArrayBuffer.isView(value) ? [value.buffer] : []));
    port.postMessage({ built: { tree, head: headOf(reply), baseHead: baseline && headOf(baseline) } }, buffers);
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    port.postMessage({ message, status: error instanceof Refusal ? error.status : 0 });
  }
};
