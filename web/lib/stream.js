// The event stream, read with fetch because EventSource cannot send a token in a header.
import {Problem, send, sessionEvents} from './api.js';
import {redraw} from './dom.js';
import {invalidate, keepFresh} from './store.js';

/** The gateway writes at least every 5 s. */
const SILENCE_MS = 16_000;
const LONGEST_RETRY_MS = 4000;

/** @typedef {'connecting' | 'live' | 'polling' | 'locked' | 'disconnected'} StreamState */

export const stream = {
  /** @type {StreamState} */
  state: 'connecting',
  /** When the state began. */
  since: Date.now(),
};

let connection = new AbortController();
let retry = 0;
let watchdog = 0;

/** @param {StreamState} state */
function enter(state) {
  if (state === stream.state) return;
  // Events may have been missed, on either side of a break.
  if (stream.state !== 'connecting') invalidate();
  Object.assign(stream, {state, since: Date.now()});
  redraw();
}

function restartWatchdog() {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => connection.abort(), SILENCE_MS);
}

/** @param {AbortSignal} signal */
async function listen(signal) {
  restartWatchdog();
  const response = await send({url: '/v1/events'}, {signal});
  enter('live');
  const reader = /** @type {ReadableStream<BufferSource>} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', part; !(part = await reader.read()).done;) {
    restartWatchdog();
    const lines = (rest + part.value).split('\n');
    rest = lines.pop() ?? '';
    for (const type of lines.filter((line) => line.startsWith('event: ')).map((line) => line.slice(7))) {
      invalidate(type === 'reset' ? undefined : type);
    }
  }
}

export async function reconnect() {
  clearTimeout(retry);
  connection.abort();
  const mine = connection = new AbortController();
  // A browser has only six connections to a host, so a tab that nobody sees gives its one back.
  if (document.hidden) return;
  const {status, code} = Problem.from(await listen(mine.signal).catch((error) => error));
  if (mine !== connection) return;
  enter(status === 401 ? 'locked' : status && code !== 'stopping' ? 'polling' : 'disconnected');
  if (status !== 401) retry = setTimeout(reconnect, Math.min(500 + (Date.now() - stream.since) / 4, LONGEST_RETRY_MS));
}

export function startStream() {
  keepFresh(() => !document.hidden && stream.state !== 'disconnected' && stream.state !== 'locked');
  sessionEvents.addEventListener('change', () => {
    stream.state = 'connecting';
    reconnect();
  });
  document.addEventListener('visibilitychange', () => {
    invalidate();
    reconnect();
  });
  reconnect();
}
