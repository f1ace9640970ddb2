// The small pieces that every view is made of.
import {el} from '../lib/dom.js';
import {ago, clock, UNKNOWN} from '../lib/format.js';
import {linkTo, linkWith, refine} from '../lib/place.js';
import {icon} from './icons.js';

/** @typedef {import('../lib/dom.js').Attributes} Attributes */

/**
 * @param {Tone} tone
 * @param {Markup} label
 */
export const badge = (tone, label) => el(`span.badge.${tone}`, icon(tone), label);

/** @param {Markup} label */
export const tag = (label) => el('span.tag', label);

/** @param {Markup} text */
export const mono = (text) => text == null ? UNKNOWN : el('code', text);

/** @param {Markup[]} text */
export const muted = (...text) => el('span.muted', null, text);

export const simulatedTag = () =>
  el('span.tag.simulated', {title: 'Read from a sample sysfs tree or a software adapter, not from hardware'}, icon('flask'), 'Simulated');

/** @param {string} name */
export const nodeLink = (name) => el('a.strong', {href: linkTo(`nodes/${name}`)}, name);

/** @param {string | null} time */
export const when = (time) => time ? el('time', {datetime: time, title: new Date(time).toLocaleString()}, ago(time)) : UNKNOWN;

/**
 * @param {string | {title: Markup, note?: Markup, tools?: Markup}} heading
 * @param {Markup[]} body
 */
export function card(heading, ...body) {
  const {title, note, tools} = typeof heading === 'string' ? {title: heading, note: null, tools: null} : heading;
  return el('section.card', el('header', el('h2', null, title), note && muted(note), tools && el('div.tools', null, tools)), body);
}

/** @param {Markup[]} body */
export const padded = (...body) => el('div.padded', null, body);

/**
 * @param {string} label
 * @param {Markup} value
 * @param {Markup} [note]
 */
export const stat = (label, value, note) =>
  el('div.stat', el('span.label', label), el('span.value', null, value), note && muted(note));

/** @param {[string, Markup][]} pairs */
export const facts = (pairs) =>
  el('dl.facts', pairs.map(([name, value]) => el('div', el('dt', name), el('dd', null, value ?? UNKNOWN))));

/**
 * On a narrow screen each row becomes a block whose cells carry their column's name.
 * @param {string[]} columns a name that starts with ">" is a column of figures
 * @param {Markup[][]} rows
 * @param {string[]} [keys] keep the focus in its row when rows move
 */
export function table(columns, rows, keys) {
  const heads = columns.map((column) => ({name: column.replace(/^>/, ''), class: column[0] === '>' && 'figure'}));
  return el('div.scroll', el('table',
    el('thead', el('tr', heads.map((head) => el('th', {scope: 'col', class: head.class}, head.name)))),
    el('tbody', rows.map((cells, row) => el('tr', {key: keys?.[row]}, cells.map((cell, column) =>
      el('td', {class: heads[column].class, 'data-label': heads[column].name}, el('div', null, cell ?? UNKNOWN))))))));
}

/**
 * @param {string} label
 * @param {number} share from 0 to 1
 * @param {Tone} [tone]
 */
export const meter = (label, share, tone = 'busy') =>
  el(`div.meter.${tone}`, {role: 'progressbar', 'aria-label': label, 'aria-valuenow': Math.floor(share * 100)},
    el('div', {style: {width: `${share * 100}%`}}));

/**
 * @param {Tone} tone
 * @param {Markup} title
 * @param {Markup} [detail]
 * @param {Markup} [action]
 */
export const notice = (tone, title, detail, action) =>
  el(`div.notice.${tone}`, {role: tone === 'critical' || tone === 'down' ? 'alert' : 'status'},
    icon(tone), el('p', el('strong', null, title), ' ', detail), action);

/** @param {import('../lib/api.js').Problem | undefined} problem */
export const problemNotice = (problem) => problem && notice('critical', `${problem.title}:`, [problem.message, ' ', muted(`(at ${clock(problem.at)})`)]);

/**
 * @param {import('./icons.js').IconName} symbol
 * @param {string} title
 * @param {Markup} [detail]
 * @param {Markup} [action]
 */
export const empty = (symbol, title, detail, action) =>
  el('div.empty', icon(symbol), el('strong', title), detail && el('p', null, detail), action);

/**
 * @param {string} label
 * @param {Attributes & {icon?: import('./icons.js').IconName, busy?: boolean}} attributes
 */
export function button(label, {icon: symbol, busy, ...attributes}) {
  const shown = busy ? 'busy' : symbol;
  return el(attributes.href ? 'a.button' : 'button.button', {type: attributes.href ? null : 'button', 'aria-busy': busy, ...attributes},
    shown && icon(shown), el('span', label));
}

/**
 * @param {string} label
 * @param {Markup} control
 * @param {string} [hint]
 */
export const field = (label, control, hint) => el('label.field', el('span.label', label), control, hint && el('small', hint));

/**
 * @param {Attributes} attributes
 * @param {Record<string, string>} options labels by value
 */
export const select = (attributes, options) =>
  el('select', attributes, Object.entries(options).map(([value, label]) => el('option', {value}, label)));

/**
 * Links that set one parameter of the view.
 * @param {string} parameter
 * @param {string} current
 * @param {Record<string, string>} options labels by value
 */
export const choices = (parameter, current, options) =>
  el('div.choices', {role: 'group', 'aria-label': parameter}, Object.entries(options).map(([value, label]) =>
    el('a', {href: linkWith({[parameter]: value, cursor: null}), 'aria-current': value === current}, label)));

/**
 * A box that keeps the view's parameter `q` as the user types.
 * @param {string} label
 * @param {string} [value]
 */
export const searchBox = (label, value = '') => el('label.search', icon('search'), el('input', {
  type: 'search', 'aria-label': label, placeholder: label, value, spellcheck: false, autocapitalize: 'off',
  onInput: (/** @type {{currentTarget: HTMLInputElement}} */ event) => refine({q: event.currentTarget.value, cursor: null}),
}));

/**
 * Links to the pages of a list that the API pages.
 * @param {string | undefined} cursor
 * @param {string | null} next
 */
export const pager = (cursor, next) => (cursor || next) && el('footer',
  cursor && button('First page', {href: linkWith({cursor: null})}),
  next && button('Next page', {href: linkWith({cursor: next})}));

/**
 * The start of a long list that is held whole, and a link to more of it.
 * @template T
 * @param {T[]} items
 * @param {Record<string, string>} query
 * @param {string} [parameter] that holds how many are shown
 * @returns {[T[], Markup]}
 */
export function firstOf(items, query, parameter = 'show') {
  const shown = Math.max(Number(query[parameter]) || 0, 50);
  const more = button('Show more', {onClick: () => refine({[parameter]: shown * 4})});
  return [items.slice(0, shown), items.length > shown && el('footer', muted(`${shown} of ${items.length}`), more)];
}
