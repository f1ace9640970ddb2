// A pane that browses the exports of any node.
import {send, urlOf} from '../lib/api.js';
import {el} from '../lib/dom.js';
import {bytes, visible} from '../lib/format.js';
import {read} from '../lib/store.js';
import {caller, peerNames, selfName} from './gateway.js';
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
 * @property {(cursor?: string) => void} turn to another page of the same folder
 * @property {string} [user] whom an administrator acts for
 * @property {(location: string) => void} choose a file
 */

/** @param {Folder} folder */
export const locationOf = ({node, steps}) => `${node}:${steps.join('/')}`;

/**
 * @param {string} location only its first colon ends the node; a name may hold more
 * @returns {Folder}
 */
export function folderAt(location) {
  const [node, ...path] = location.split(':');
  return {node, steps: path.join(':').split('/').filter(Boolean)};
}

/**
 * @param {Folder} folder
 * @param {string} [user]
 */
const listingOf = ({node, steps, cursor}, user) =>
  ({params: {export: steps[0], path: steps.slice(1).join('/')}, query: {node, user, cursor, limit: PAGE}});

/**
 * A listing does not say what a symlink leads to. One that cannot be followed counts as a file.
 * @param {Folder} link
 * @param {string} [user]
 */
const leadsToFolder = (link, user) => send({url: urlOf('/v1/files/{export}/{path}', listingOf(link, user))})
  .then(async (response) => (await response.json()).type === 'folder', () => false);

/**
 * @param {Browser} browser
 * @param {Folder} link
 */
async function takeSymlink({open, choose, user}, link) {
  const form = location.hash;
  const isFolder = await leadsToFolder(link, user);
  // The user may have chosen something else, or left, while the answer was on its way.
  if (location.hash !== form) return;
  if (isFolder) open(link);
  else choose(locationOf(link));
}

/**
 * @param {Browser} browser
 * @param {{name: string, type: Schema<'FileType'>, note: Markup, disabled?: boolean}} entry
 */
function row(browser, {name, type, note, disabled}) {
  const {folder, chosen, open, choose} = browser;
  const inner = {node: folder.node, steps: [...folder.steps, name]};
  return el('li', {key: name}, el('button', {
    'type': 'button', disabled, 'aria-pressed': type === 'folder' ? null : chosen === locationOf(inner),
    'onClick': () => type === 'symlink' ? takeSymlink(browser, inner) : type === 'folder' ? open(inner) : choose(locationOf(inner)),
  }, icon(type === 'folder' || type === 'symlink' ? type : 'file'), el('span.name', visible(name)), muted(note)));
}

/** @param {Browser} browser */
function exportList(browser) {
  const {label, folder: {node}, writing, user} = browser;
  // A user export takes a user, and a user can reach no other.
  const barred = (/** @type {boolean} */ asUser) => asUser ? !user && !caller().user : caller().access === 'user';
  return loaded(read(`${label}: the exports`, '/v1/files', {query: {node, user}}), ({exports}) => exports.length
    ? el('ul', exports.map(({name, read_only, as_user}) => row(browser, {
      name, type: 'folder', disabled: writing && read_only || barred(as_user),
      note: [read_only && tag('Read-only'), barred(as_user) && tag(as_user ? 'Needs a user' : 'For administrators')],
    })))
    : empty('folder', `${node} has no exports`, 'Start its gateway with --export NAME=DIR.'));
}

/** @param {Browser} browser */
function entryList(browser) {
  const {cursor} = browser.folder;
  const listing = read(`${browser.label}: the folder`, '/v1/files/{export}/{path}',
    {...listingOf(browser.folder, browser.user), every: 10});
  const turn = (/** @type {string | undefined} */ to) => () => browser.turn(to);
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
