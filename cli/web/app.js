// Keeps the page in step with the state and with the daemon.

import { Refusal, credentials, getJson } from "./api.js";
import { eventId, periodOf, showState, showStatus } from "./controls.js";
import { fill, find, hideTooltip, part } from "./dom.js";
import { offerDownloads } from "./downloads.js";
import { sentence, showNotices } from "./notices.js";
import { between, changes, rangeOf, state, takeToken } from "./state.js";
import { clearTimeline, loadTimeline, showTimeline } from "./timeline.js";
import { views } from "./views.js";

/** @typedef {import("./api.js").Query} Query */
/** @typedef {import("./state.js").Range} Range */

const REFRESH_MS = 1000;
/** An update is followed by a rest this many times as long, so that watching stays cheap. */
const REST_FACTOR = 4;

const login = find("login", HTMLDialogElement);
const main = part("main");

/** @type {import("./views.js").Answer | null} */
let answer = null;
let loading = new AbortController(), timer = 0;
/** What was last asked for, so that nothing is fetched twice. */
const asked = { state: "", timeline: "", view: "" };

/**
 * The chosen event, or else the one that suits the view best.
 * @param {Status} status
 */
function chooseEvent(status) {
  const chosen = status.events.find((event) => eventId(status, event) === state.event);
  const score = (/** @type {SampledEvent} */ event) => {
    const suits = state.view === "branches" && event.branch_stack;
    return (suits ? 16 : 0) + (event === chosen ? 8 : 0) + (event.samples ? 4 : 0) +
      (event.call_graph !== "no" ? 2 : 0) + (event.state === "running" ? 1 : 0);
  };
  return [...status.events].sort((a, b) => score(b) - score(a))[0];
}

/**
 * Shows the answer, or in its place the reason that there is none.
 * @param {string} problem
 */
function showView(problem) {
  const isFlame = state.view === "flame";
  part("empty").hidden = !problem;
  part("flame").hidden = Boolean(problem) || !isFlame;
  part("rows").hidden = Boolean(problem) || isFlame;
  part("frame").hidden = Boolean(problem);
  part("key").hidden = part("flame").hidden;
  fill(part("empty"), problem);
  offerDownloads(problem ? null : answer);
  if (answer && !problem) return answer.show();
  hideTooltip();
  fill(part("matches"));
}

/** @param {Status} status @param {AbortSignal} signal */
async function refresh(status, signal) {
  const event = chooseEvent(status), last = periodOf(status);
  showStatus(status, event);

  /** @type {Query} */
  const ofEvent = event ? [["event", eventId(status, event)]] : [];
  /** @type {Query} */
  const lately = last === "all" ? [] : [["last", last]];
  /** @type {(range: Range | null) => Query} */
  const during = (range) => [...ofEvent, ...(range ? between(range) : lately)];
  const stamp = `${asked.state} ${status.seq} ${status.source.state}`;

  const timeline = async () => {
    if (asked.timeline !== stamp && await loadTimeline(during(state.span), status.window_ms, signal)) {
      asked.timeline = stamp;
    }
  };
  const view = async () => {
    if (asked.view === stamp || asked.view === asked.state) return;
    const range = state.range || state.span, { base, filters } = state;
    // Where no event has branches, the daemon knows best which one's excuse to give.
    const isMiss = state.view === "branches" && !(event && event.branch_stack);
    const query = isMiss ? [] : [...during(range), ...filters];
    const baseQuery = base && [...during(base), ...filters];
    const fresh = await views[state.view](query, baseQuery, signal);
    if (signal.aborted) return;

    // A range that lies wholly in the past will not change.
    const isPast = (/** @type {Head | null} */ head, /** @type {Range | null} */ wanted) =>
      head && wanted && rangeOf(head).to >= wanted.to;
    asked.view = isPast(fresh.head, range) && (!fresh.baseHead || isPast(fresh.baseHead, base)) ? asked.state : stamp;
    answer = fresh;
    showNotices(fresh, event);
    showView(fresh.head.samples || fresh.head.count ? "" : "No samples in this range.");
  };
  const [ofTimeline, ofView] = await Promise.allSettled([timeline(), view()]);
  if (ofTimeline.status === "rejected" && isAboutQuery(ofTimeline.reason)) clearTimeline();
  if (ofView.status === "rejected") throw ofView.reason;
  if (ofTimeline.status === "rejected" && !isAboutQuery(ofTimeline.reason)) throw ofTimeline.reason;
}

/** @type {(error: unknown) => boolean} */
const isAboutQuery = (error) => error instanceof Refusal && [400, 404, 422].includes(error.status);

/** @param {Error} error */
function showFailure(error) {
  if (error instanceof Refusal && error.status === 401) {
    if (!login.open) login.showModal();
  } else if (isAboutQuery(error)) {
    answer = null;
    asked.view = "";
    fill(part("notices"));
    fill(part("summary"));
    showView(sentence(error.message));
  } else {
    const why = error instanceof Refusal ? error.message : `perftap web does not answer (${error.message})`;
    fill(part("offline"), `${sentence(why)} What is shown may be out of date; trying again.`);
    part("offline").hidden = false;
  }
}

async function load() {
  loading.abort();
  loading = new AbortController();
  clearTimeout(timer);
  const { signal } = loading, began = performance.now();

  const failure = await getJson("v1/status", [], signal)
    .then((status) => refresh(status, signal))
    .catch((error) => error);
  if (signal.aborted) return;
  part("offline").hidden = true;
  if (failure) showFailure(failure);
  else login.close();
  main.setAttribute("aria-busy", "false");
  performance.clearMeasures("load");
  performance.measure("load", { start: began });
  const restMs = Math.max(REFRESH_MS, REST_FACTOR * (performance.now() - began));
  if (!login.open) timer = setTimeout(loadIfSeen, restMs);
}

function loadIfSeen() {
  // A button that is replaced while it is held down loses its click.
  if (document.querySelector("button:active")) timer = setTimeout(loadIfSeen, REFRESH_MS);
  else if (!document.hidden) load();
}

function onChange() {
  credentials.token = takeToken();
  showState();
  showTimeline();

  // Zooming and searching need nothing new, except that a table is searched in all its rows.
  const search = state.view !== "flame" && Boolean(state.search);
  const wanted = JSON.stringify([credentials, { ...state, zoom: null, search }]);
  if (wanted === asked.state) {
    if (answer && part("empty").hidden) answer.show();
    return;
  }
  asked.state = wanted;
  main.setAttribute("aria-busy", "true");
  load();
}

part("login-form").onsubmit = () => {
  localStorage.setItem("token", find("token", HTMLInputElement).value.trim());
  asked.state = "";
  onChange();
};
document.addEventListener("visibilitychange", loadIfSeen);
changes.addEventListener("change", onChange);
onChange();
