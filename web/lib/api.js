// Requests to the gateway, and the token that goes with them. The token lives in this tab's
// sessionStorage and travels only in the Authorization header.
import {redraw} from './dom.js';
import {visible} from './format.js';
import {queryText} from './place.js';

export const TIMEOUT_MS = 60_000;

export const session = {
  token: sessionStorage.getItem('token') ?? '',
  /** Whether the gateway has refused a token that it was given earlier. */
  expired: false,
};

/** Tells of each "change" of token. */
export const sessionEvents = new EventTarget();

/** @param {string} token "" signs out */
export function setToken(token, expired = false) {
  Object.assign(session, {token, expired});
  sessionStorage.setItem('token', token);
  sessionEvents.dispatchEvent(new Event('change'));
  redraw();
}

/** An RFC 9457 problem document. The status is 0 if no gateway answered. */
export class Problem extends Error {
  /** @param {{status: number, code: string, title: string, detail: string}} document */
  constructor({status, code, title, detail}) {
    super(visible(detail));
    this.status = status;
    this.code = code;
    this.title = title;
    this.at = Date.now();
  }

  /** @param {unknown} error */
  static from(error) {
    if (error instanceof Problem) return error;
    if (error instanceof DOMException && error.name === 'TimeoutError') {
      return new Problem({status: 504, code: 'timed_out', title: 'No answer in time', detail: 'The node or its storage may be hung.'});
    }
    return new Problem({status: 0, code: 'no_answer', title: 'The gateway does not answer',
      detail: 'It may be restarting, or the network between you and it may be down.'});
  }
}

/**
 * @typedef {object} Call
 * @property {string} [method]
 * @property {string} url
 * @property {object | string} [body] sent as JSON; a string is a file's content, for `asCurl` alone
 * @property {Record<string, string>} [headers]
 * @property {boolean} [needsToken] by default, every change does
 */

/**
 * Percent-encodes a path's own bytes: U+EFNN stands for a byte 0xNN that is not UTF-8. Where it has a
 * "." or ".." step its slashes are encoded too, since the browser would take that step to another route.
 * @param {string} path
 */
const encodePath = (path) => path.toWellFormed().replace(/(^|\/)\.\.?(\/|$)/.test(path) ? /./gsu : /[^/]/gu, (character) =>
  /[\uef80-\uefff]/.test(character) ? '%' + character.charCodeAt(0).toString(16).slice(2) : encodeURIComponent(character));

/**
 * @param {Route} route as the spec has it
 * @param {{params?: Query, query?: Query, node?: string}} [parts] `node` is a peer to relay to
 */
export function urlOf(route, {params = {}, query = {}, node} = {}) {
  const url = route.replace(/\{(\w+)\}/g, (_, name) => encodePath(String(params[name]))) + queryText(query);
  return node ? `/v1/cluster/nodes/${encodeURIComponent(node)}${queryText({route: url})}` : url;
}

/** @param {string} url relative to the page, which a proxy may serve below a prefix */
export const absolute = (url) => new URL('.' + url, location.href).href;

/**
 * Gives a good response, or throws.
 * @param {Call} call
 * @param {{signal?: AbortSignal, token?: string}} [options]
 */
export async function send({method, url, body, headers: own}, {signal = AbortSignal.timeout(TIMEOUT_MS), token = session.token} = {}) {
  const headers = new Headers(own);
  if (body) headers.set('Content-Type', 'application/json');
  if (token) headers.set('Authorization', `Bearer ${token}`);
  const response = await fetch(absolute(url), {method, headers, body: JSON.stringify(body), signal, cache: 'no-store'});
  if (response.ok) return response;
  if (!response.headers.get('Content-Type')?.includes('problem+json')) throw new Error(response.statusText);
  if (response.status === 401 && token && token === session.token) setToken('', true);
  throw new Problem(await response.json());
}

/**
 * The same call for a shell. It names the token's variable, never the token. "{id}" in the URL
 * becomes the variable ID.
 * @param {Call} call
 */
export function asCurl({method, url, body, headers = {}, needsToken = Boolean(method)}) {
  const quote = (/** @type {string} */ text) => `'${text.replaceAll("'", "'\\''")}'`;
  const escape = (/** @type {string} */ unit) => '\\u' + unit.charCodeAt(0).toString(16).padStart(4, '0');
  const address = `${absolute('/')}${url.slice(1)}`.split(/\{(\w+)\}/)
    .map((piece, index) => index % 2 ? `"$${piece.toUpperCase()}"` : piece && quote(piece)).join('');
  return [
    `curl -sS ${method ? `-X ${method} ` : ''}${address}`,
    (session.token || needsToken) && '-H "Authorization: Bearer $PSMGATE_TOKEN"',
    ...Object.entries(headers).map(([name, value]) => `-H ${quote(`${name}: ${value}`)}`),
    typeof body === 'string' ? `--data-binary ${quote(body)}` : body && `-H 'Content-Type: application/json' -d ${quote(JSON.stringify(body).replace(/[^ -~]/g, escape))}`,
  ].filter(Boolean).join(' \\\n  ');
}
