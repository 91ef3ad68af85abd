// Requests to the daemon, by way of the bridge.

/** The bridge or the daemon answered, and said no. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @typedef {[string, string][]} Query */

export const credentials = { token: "" };

/**
 * @param {string} route Relative, so that a proxy may put the page under any path.
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export async function request(route, query, signal) {
  const response = await fetch(`${route}?${new URLSearchParams(query)}`, {
    headers: { Authorization: `Bearer ${credentials.token}` },
    signal,
  });
  if (response.ok) return response;
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.error || `HTTP status ${response.status}`);
}

/** @type {(route: string, query: Query, signal: AbortSignal) => Promise<any>} */
export const getJson = async (route, query, signal) => (await request(route, query, signal)).json();

/**
 * A profile with all its rows or, if the daemon has no room for that, with the heaviest.
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<any>}
 */
export async function getAllRows(query, signal) {
  for (let limit = 0; ; limit = limit ? limit / 4 : 32000) {
    try {
      return await getJson("v1/profile", [...query, ["limit", String(limit)]], signal);
    } catch (error) {
      if (!(error instanceof Refusal) || error.status !== 422 || limit === 500) throw error;
    }
  }
}
