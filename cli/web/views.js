// What each view asks the daemon, and how it shows the answer.

import { Refusal, credentials, getAllRows, getJson } from "./api.js";
import { showFlame } from "./flame.js";
import { state } from "./state.js";
import { MOST_ROWS, compareFunctions, showBranches, showChanges, showFunctions } from "./tables.js";

/** @typedef {import("./api.js").Query} Query */
/**
 * @typedef {object} Answer
 * @property {Head} head
 * @property {Head | null} baseHead
 * @property {() => void} show May be called again, for another zoom, search or theme.
 * @property {Place} [hottest] The object that a compiler's profile would be of.
 */
/** @typedef {(query: Query, baseQuery: Query | null, signal: AbortSignal) => Promise<Answer>} View */

const worker = new Worker("worker.js", { type: "module" });

/** @type {(query: Query, signal: AbortSignal) => Promise<any>} */
const getTable = (query, signal) =>
  state.search ? getAllRows(query, signal) : getJson("v1/profile", [...query, ["limit", String(MOST_ROWS)]], signal);

/** @type {(sorts: string[]) => string} */
const sortAmong = (sorts) => (sorts.includes(state.sort) ? state.sort : sorts[0]);

/** @type {Record<string, View>} */
export const views = {
  async flame(query, baseQuery) {
    const { port1, port2 } = new MessageChannel();
    worker.postMessage({ token: credentials.token, query, baseQuery, invert: state.invert }, [port2]);
    const { data } = await new Promise((resolve) => (port1.onmessage = resolve));
    port1.close();
    if (!data.built) throw data.status ? new Refusal(data.status, data.message) : new Error(data.message);
    return { ...data.built, show: () => showFlame(data.built) };
  },

  async functions(query, baseQuery, signal) {
    if (baseQuery) {
      const [head, baseHead] = await Promise.all([getAllRows(query, signal), getAllRows(baseQuery, signal)]);
      const changes = compareFunctions(head, baseHead);
      return { head, baseHead, show: () => showChanges(changes) };
    }
    const sort = sortAmong(["weight", "total"]);
    const head = await getTable([...query, ["sort", sort]], signal);
    return { head, baseHead: null, show: () => showFunctions(head, sort) };
  },

  async branches(query, baseQuery, signal) {
    const sort = sortAmong(["count", "mispredicted", "cycles"]);
    /** @type {Reply<BranchRow>} */
    const head = await getTable([...query, ["view", "branches"], ["sort", sort]], signal);
    const hottest = head.rows.map((row) => row.from).find(({ object }) => object && object.startsWith("/"));
    return { head, baseHead: null, hottest, show: () => showBranches(head, sort) };
  },
};
