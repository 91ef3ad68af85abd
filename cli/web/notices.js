// What a reader should know before trusting the view below, and only what affects that view.

import { fill, make, part } from "./dom.js";
import { count, counted, duration, meanRate, percent, period, rateUnit } from "./format.js";
import { rangeOf, state } from "./state.js";

/** A smaller share is only mentioned in the summary. */
const MUCH_TRUNCATED = 0.05;

/**
 * Makes a sentence of one of the daemon's clauses.
 * @type {(text: string) => string}
 */
export const sentence = (text) => `${text.replace(/^[a-z](?!erftap)/, (first) => first.toUpperCase())}.`;

/** @param {Head} head */
function* aboutProfile(head) {
  if (head.lost) {
    yield ["bad", `${counted(head.lost, "record")} lost in this range, so shares may be off; raise ring-size`];
  }
  if (head.truncated > head.samples * MUCH_TRUNCATED && state.view !== "branches") {
    const effect = state.view === "flame" ? "they start at [truncated]" : "shares with callees are too low";
    yield ["warn", `${percent(head.truncated, head.samples)} of stacks are truncated: ${effect}`];
  }
  for (const { message } of head.warnings) yield ["warn", message];
}

/** @param {import("./views.js").Answer} answer @param {SampledEvent} event */
function* aboutEvent({ head, baseHead }, event) {
  if (baseHead && !baseHead.samples) yield ["bad", "the baseline has no samples; Shift-drag to choose another"];
  if (head.emulated) yield ["info", "these branches were emulated in software, which cannot see mispredicts or cycles"];
  if (state.view === "flame" && event.call_graph === "no") {
    yield ["info", `${event.name} was sampled without call graphs, so each stack is one frame`];
  }
  if (event.throttled) {
    yield ["warn", `the kernel has throttled ${event.name} ${counted(event.throttled, "time")}; lower its rate`];
  }
  if (event.running_share !== null && event.running_share < 0.99) {
    yield ["warn", `${event.name} had a counter for only ${percent(event.running_share, 1)} of the time`];
  }
  if (event.state !== "running") yield ["warn", `${event.name} is ${event.state}: ${event.reason || "it was removed"}`];
}

/** @type {(notice: string[]) => HTMLElement} */
const item = ([level, text]) => make("li", { className: level }, sentence(text));

/** @param {import("./views.js").Answer} answer @param {SampledEvent | undefined} event */
export function showNotices(answer, event) {
  const { head, baseHead } = answer, own = [...aboutProfile(head)];
  const ofBase = baseHead ? [...aboutProfile(baseHead)].filter(([, text]) => !own.some((it) => it[1] === text)) : [];
  fill(part("notices"), ...[
    ...own,
    ...ofBase.map(([level, text]) => [level, `baseline: ${text}`]),
    ...(event ? aboutEvent(answer, event) : []),
  ].map(item));

  const range = rangeOf(head), bold = (/** @type {string} */ text) => make("b", {}, text);
  const figures = head.count === undefined
    ? [bold(meanRate(head, head.weight)), ` ${rateUnit(head)}`]
    : [bold(count(head.count)), " branches"];
  if (head.truncated && head.count === undefined) figures.push(` · ${percent(head.truncated, head.samples)} truncated`);
  fill(part("summary"), ...(head.duration_ms ? [bold(period(range)), ` (${duration(head.duration_ms)}) · `] : []),
    bold(count(head.samples)), " samples · ", ...figures,
    ...(baseHead ? [" · against ", bold(period(rangeOf(baseHead))), `, ${counted(baseHead.samples, "sample")}`] : []));
}
