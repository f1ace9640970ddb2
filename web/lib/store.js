// What the page shows of the API. A view names what it needs while it is drawn; the store fetches
// that, keeps it fresh by events and by time, and drops it once no view asks for it.
import {Problem, send, sessionEvents, TIMEOUT_MS, urlOf} from './api.js';
import {redraw} from './dom.js';
import {go, linkTo, place} from './place.js';

/** However many events come, a reply is fetched no more often than this. */
const SHORTEST_GAP_MS = 250;
/** What is kept fresh by time goes stale if a fetch takes this long, and three times as long as the last. */
const OVERDUE_MS = 4000;
/** It does so by this time in any case. Once it is marked stale, a fetch may take longer. */
const LATEST_OVERDUE_MS = 8000;
/** A fetch that failed for a reason that may pass is repeated after this long, at the latest. */
const RETRY_SECONDS = 2;

/**
 * @template T
 * @typedef {object} Resource
 * @property {T} [data] the last good reply; it stays when a later fetch fails, unless the thing is gone
 * @property {Problem} [error] of the last fetch
 * @property {number} [at] when `data` came
 * @property {boolean} [loading]
 */

/**
 * @typedef {object} Freshness
 * @property {number} [every] seconds between fetches
 * @property {string[]} [on] the types of event that call for a fetch
 * @property {string} [version] of what the reply depends on; a change of it calls for a fetch
 * @property {(response: Response) => Promise<unknown>} [parse] JSON by default
 */

/** @typedef {Resource<unknown> & Freshness & {due: number, took: number, dropped: AbortController}} Entry */

/** @type {Map<string, Entry>} */
const entries = new Map();
/** @type {Map<string, import('./api.js').Call>} The calls behind the view last drawn, by label. */
const calls = new Map();
/** @type {Set<string>} */
const wanted = new Set();

/**
 * @param {string} url
 * @param {Entry} entry
 */
async function fetchEntry(url, entry) {
  Object.assign(entry, {loading: true, due: Infinity});
  const start = Date.now();
  const longest = entry.error ? TIMEOUT_MS : LATEST_OVERDUE_MS;
  const patience = entry.every && entry.data ? Math.min(Math.max(OVERDUE_MS, 3 * entry.took), longest) : TIMEOUT_MS;
  const timeout = AbortSignal.timeout(patience);
  try {
    const response = await send({url}, {signal: AbortSignal.any([entry.dropped.signal, timeout])});
    entry.data = await (entry.parse?.(response) ?? response.json());
    Object.assign(entry, {error: undefined, at: Date.now()});
  } catch (error) {
    entry.error = Problem.from(timeout.reason ?? error);
    if (entry.error.status === 404) entry.data = undefined;
  }
  entry.took = Date.now() - start;
  entry.loading = false;
  const mayPass = entry.error && (entry.error.status === 0 || entry.error.status >= 500);
  const pause = Math.min(entry.every ?? Infinity, mayPass ? RETRY_SECONDS : Infinity);
  entry.due = Math.min(entry.due, Date.now() + pause * 1000);
  redraw();
}

/**
 * @template {Route} R
 * @param {string} label what "copy as curl" calls it; "" leaves it out there
 * @param {R} route
 * @param {Parameters<typeof urlOf>[1] & Freshness} [options]
 * @returns {Resource<Reply<R>>}
 */
export function read(label, route, options = {}) {
  const url = urlOf(route, options);
  let entry = entries.get(url);
  if (!entry) {
    entry = {due: 0, took: 0, dropped: new AbortController(), version: options.version, parse: options.parse};
    entries.set(url, entry);
    fetchEntry(url, entry);
  }
  if (entry.version !== options.version) Object.assign(entry, {version: options.version, due: 0});
  // Several parts of a page may ask for one reply, and it is kept as fresh as any of them wants.
  const {every, on = []} = wanted.has(url) ? entry : {};
  entry.every = every && options.every ? Math.min(every, options.every) : every ?? options.every;
  entry.on = [...on, ...options.on ?? []];
  wanted.add(url);
  if (label) calls.set(label, {url});
  return /** @type {Resource<Reply<R>>} */ (entry);
}

/**
 * Lists a change that the view can make under "copy as curl", and returns it.
 * @param {string} label
 * @param {import('./api.js').Call} call
 */
export function offer(label, call) {
  calls.set(label, call);
  return call;
}

export const callsOfView = () => [...calls];

/**
 * @template T
 * @param {() => T} draw
 */
export function tracking(draw) {
  wanted.clear();
  calls.clear();
  const result = draw();
  for (const url of entries.keys()) if (!wanted.has(url)) drop(url);
  return result;
}

/**
 * Its fetch is ended too: a browser has six connections to a host, and a hung node would hold them all.
 * @param {string} url
 */
function drop(url) {
  entries.get(url)?.dropped.abort();
  entries.delete(url);
}

/** @param {string} [type] of an event; with none, everything is fetched again */
export function invalidate(type) {
  for (const entry of entries.values()) if (!type || entry.on?.includes(type)) entry.due = 0;
}

/** For what is fetched only on request: fetches everything now, or as soon as it is free. */
export function reload() {
  invalidate();
  fetchDue();
}

/**
 * For a form that asks a question: goes to the view with these parameters, or fetches anew if they are the present ones.
 * @param {Record<string, string>} fields
 */
export function ask(fields) {
  const {view, query} = place();
  if (Object.entries(fields).every(([name, value]) => value === (query[name] ?? ''))) reload();
  else go(linkTo(view, fields));
}

function fetchDue() {
  for (const [url, entry] of entries) if (!entry.loading && entry.due <= Date.now()) fetchEntry(url, entry);
}

/** @param {() => boolean} mayFetch */
export function keepFresh(mayFetch) {
  setInterval(() => mayFetch() && fetchDue(), SHORTEST_GAP_MS);
  sessionEvents.addEventListener('change', () => {
    [...entries.keys()].forEach(drop);
    forgetFailures();
  });
}

/** @type {Set<Action>} */
const failed = new Set();

/** For when the user has changed what the failures were about: a field, the page or the token. */
export function forgetFailures() {
  for (const action of failed) action.error = undefined;
  failed.clear();
  redraw();
}

/** A change that the user asks for: whether it is under way, and how it last failed. */
export class Action {
  busy = false;
  /** @type {Problem | undefined} */
  error;

  /** @param {Problem} problem */
  fail(problem) {
    this.error = problem;
    failed.add(this);
  }

  /**
   * @param {import('./api.js').Call} call
   * @param {string} [token] in place of the session's
   * @returns {Promise<unknown>} the reply, or undefined if it failed
   */
  async run(call, token) {
    if (this.busy) return undefined;
    Object.assign(this, {busy: true, error: undefined});
    try {
      const response = await send(call, {token});
      return response.status === 204 ? {} : await response.json();
    } catch (error) {
      this.fail(Problem.from(error));
      return undefined;
    } finally {
      this.busy = false;
      reload();
      redraw();
    }
  }
}
