// Where the user is. All of it is in the URL's fragment, so that every view has a deep link.
import {redraw} from './dom.js';

/** @param {Query} query */
export function queryText(query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? '') !== '');
  const text = String(new URLSearchParams(given.map(([name, value]) => [name, String(value)])));
  return text && '?' + text.replaceAll('%2F', '/').replaceAll('%3A', ':');
}

/** "#/nodes/b?range=1h" is the view "nodes" with the item "b". */
export function place() {
  const [, view, item, query] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)/s.exec(location.hash) ?? [];
  return {view: view || 'cluster', item, query: Object.fromEntries(new URLSearchParams(query))};
}

/**
 * @param {string} path a view, or "view/item"
 * @param {Query} [query]
 */
export const linkTo = (path, query = {}) => `#/${path}${queryText(query)}`;

/** @param {Query} changes to the present view's parameters */
export function linkWith(changes) {
  const {view, item, query} = place();
  return linkTo(item ? `${view}/${item}` : view, {...query, ...changes});
}

/** @param {string} link */
export function go(link) {
  location.hash = link;
}

/** @param {Query} changes made without a new step in the history, as while typing */
export function refine(changes) {
  history.replaceState(null, '', linkWith(changes));
  redraw();
}
