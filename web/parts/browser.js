// A pane that browses the exports of any node.
import {el} from '../lib/dom.js';
import {bytes, visible} from '../lib/format.js';
import {read} from '../lib/store.js';
import {peerNames, selfName} from './gateway.js';
import {icon} from './icons.js';
import {loaded} from './loaded.js';
import {button, empty, muted, select, tag} from './widgets.js';

const PAGE = 200;

/**
 * @typedef {object} Folder
 * @property {string} node
 * @property {string[]} steps the export and the folders below it; none for the list of exports
 * @property {string} [cursor]
 */

/**
 * @typedef {object} Browser
 * @property {string} label
 * @property {Folder} folder
 * @property {string} chosen as "node:export/path"
 * @property {boolean} writing whether read-only exports are of no use
 * @property {(folder: Folder) => void} open
 * @property {(location: string) => void} choose a file
 */

/** @param {Folder} folder */
export const locationOf = ({node, steps}) => `${node}:${steps.join('/')}`;

/**
 * @param {Browser} browser
 * @param {{name: string, type: Schema<'FileType'>, note: Markup, disabled?: boolean}} entry
 */
function row({folder, chosen, open, choose}, {name, type, note, disabled}) {
  const inner = {node: folder.node, steps: [...folder.steps, name]};
  return el('li', {key: name}, el('button', {
    'type': 'button', disabled, 'aria-pressed': type === 'folder' ? null : chosen === locationOf(inner),
    'onClick': () => type === 'folder' ? open(inner) : choose(locationOf(inner)),
  }, icon(type === 'folder' || type === 'symlink' ? type : 'file'), el('span.name', visible(name)), muted(note)));
}

/** @param {Browser} browser */
function exportList(browser) {
  const {label, folder: {node}, writing} = browser;
  return loaded(read(`${label}: the exports`, '/v1/files', {query: {node}}), ({exports}) => exports.length
    ? el('ul', exports.map(({name, read_only}) =>
      row(browser, {name, type: 'folder', note: read_only && tag('Read-only'), disabled: writing && read_only})))
    : empty('folder', `${node} has no exports`, 'Start its gateway with --export NAME=DIR.'));
}

/** @param {Browser} browser */
function entryList(browser) {
  const {node, steps, cursor} = browser.folder;
  const listing = read(`${browser.label}: the folder`, '/v1/files/{export}/{path}',
    {params: {export: steps[0], path: steps.slice(1).join('/')}, query: {node, cursor, limit: PAGE}, every: 10});
  const turn = (/** @type {string | undefined} */ to) => () => browser.open({node, steps, cursor: to});
  return loaded(listing, ({entries, next_cursor}) => [
    !entries.length && empty('folder', 'This folder is empty'),
    el('ul', entries.toSorted((a, b) => Number(b.type === 'folder') - Number(a.type === 'folder')).map(({name, type, size, target}) =>
      row(browser, {name, type, note: target ? `→ ${visible(target)}` : size !== null && bytes(size)}))),
    (cursor || next_cursor) && el('footer',
      cursor && button('First page', {onClick: turn(undefined)}), next_cursor && button('Next page', {onClick: turn(next_cursor)})),
  ]);
}

/** @param {Browser} browser */
export function browserPane(browser) {
  const {label, folder: {node, steps}, open} = browser;
  const nodes = Object.fromEntries([selfName(), ...peerNames()].map((name) => [name, name]));
  const onChange = (/** @type {{currentTarget: HTMLSelectElement}} */ event) => open({node: event.currentTarget.value, steps: []});
  return el('div.browser', {'role': 'group', 'aria-label': `${label} browser`},
    el('div.crumbs', select({'aria-label': `${label} node`, 'value': node, onChange}, nodes),
      ['Exports', ...steps].map((step, depth) => [depth > 0 && muted('/'),
        el('button', {type: 'button', onClick: () => open({node, steps: steps.slice(0, depth)})}, visible(step))])),
    el('div.entries', null, steps.length ? entryList(browser) : exportList(browser)));
}
