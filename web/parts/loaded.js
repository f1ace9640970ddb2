// How a reply looks while it loads, when it fails, and when it has gone stale.
import {el} from '../lib/dom.js';
import {clock} from '../lib/format.js';
import {reload} from '../lib/store.js';
import {stream} from '../lib/stream.js';
import {signInPrompt} from './dialogs.js';
import {button, empty, notice} from './widgets.js';

/**
 * @template T
 * @param {import('../lib/store.js').Resource<T>} resource
 * @param {(data: T) => Markup} draw
 * @returns {Markup}
 */
export function loaded({data, error, at = 0, loading}, draw) {
  if (data !== undefined) {
    // The frame tells of a gateway that does not answer at all.
    return [error && stream.state !== 'disconnected' ? notice('warning', `Stale: last updated at ${clock(at)}.`, error.message) : null, draw(data)];
  }
  if (error?.status === 401) return signInPrompt('see this');
  if (error) {
    return empty(error.status === 404 ? 'search' : 'down', error.title, error.message,
      button('Try again', {icon: 'retry', busy: loading, onClick: reload}));
  }
  return el('div.skeleton', {role: 'status', 'aria-label': 'Loading'}, el('div'), el('div'), el('div'));
}
