// The range and the filters on screen, in the formats of other tools.

import { request } from "./api.js";
import { fill, find, make, part, quiet } from "./dom.js";
import { baseName } from "./format.js";
import { between, rangeOf, state } from "./state.js";

/** @typedef {import("./api.js").Query} Query */
/** @typedef {{format: string, suffix: string, use: string, keys: Query}} Offer */

const menu = find("download", HTMLDetailsElement);
/** @type {import("./views.js").Answer | null} */
let offered = null;

/** @param {import("./views.js").Answer} answer @returns {Offer[]} */
function offersFor({ hottest }) {
  /** @type {Query} */
  const keys = [["view", state.view === "flame" ? "stacks" : state.view], ["limit", "0"]];
  const offers = [
    { format: "json", suffix: "json", use: "scripts", keys },
    { format: "rows", suffix: "ndjson", use: "databases", keys },
  ];
  if (state.view !== "branches") {
    return [
      { format: "pprof", suffix: "pb.gz", use: "go tool pprof", keys: [] },
      { format: "folded", suffix: "folded", use: "speedscope, inferno", keys: [] },
      ...offers,
    ];
  }
  const chosen = state.filters.find(([name]) => name === "object");
  const path = chosen ? chosen[1] : hottest && hottest.object;
  if (!path) return offers;
  /** @type {Query} */
  const object = chosen ? [] : [["object", (hottest && hottest.build_id) || path]];
  return [
    ...["bolt", "llvm-profgen", "create-gcov"].map((format) =>
      ({ format, suffix: `${format}.txt`, use: `of ${baseName(path)}`, keys: object })),
    ...offers,
  ];
}

/** @param {Head} head @param {Offer} offer */
async function download(head, { format, suffix, keys }) {
  const said = part("download-notice");
  menu.open = false;
  try {
    const response = await request("v1/profile",
      [["event", head.event], ...between(rangeOf(head)), ...state.filters, ...keys, ["format", format]]);
    const href = URL.createObjectURL(await response.blob());
    make("a", { href, download: `perftap-${head.event}-${head.to.replace(/[-:]|\..*/g, "")}.${suffix}` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60e3);
    const warning = response.headers.get("Perftap-Warning");
    fill(said, warning ? `About the ${format} file: ${warning}.` : "");
  } catch (error) {
    fill(said, `No ${format} file: ${/** @type {Error} */ (error).message}.`);
  }
}

/** @param {import("./views.js").Answer | null} answer */
export function offerDownloads(answer) {
  offered = answer;
  menu.hidden = !answer;
  fill(part("formats"), ...(answer ? offersFor(answer) : []).map((offer) =>
    make("button", { value: offer.format }, offer.format, quiet(offer.use))));
}

addEventListener("click", ({ target }) => {
  if (!(target instanceof Element)) return;
  const button = target.closest("#formats button");
  const offer = offered && button instanceof HTMLButtonElement &&
    offersFor(offered).find(({ format }) => format === button.value);
  if (offered && offer) download(offered.head, offer);
  if (menu.contains(target)) return;
  menu.open = false;
  fill(part("download-notice"));
});
