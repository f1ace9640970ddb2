// Starting a transfer, by browsing exports or by typing its ends. The link holds the whole form.
import {el, submits} from '../lib/dom.js';
import {linkTo, place, refine} from '../lib/place.js';
import {Action, forgetFailures, offer} from '../lib/store.js';
import {browserPane, folderAt, locationOf} from '../parts/browser.js';
import {caller, mayTransfer, peerNames, selfName, thisGateway} from '../parts/gateway.js';
import {button, card, choices, field, notice, padded, problemNotice, select} from '../parts/widgets.js';
import {creation, deletes, modeOfForm, MODES, submit} from './transfer-request.js';

/** @typedef {import('./transfer-request.js').Form} Form */
/** @typedef {import('./transfer-request.js').Mode} Mode */

const EXISTING = {
  replace: 'Replace them',
  update: 'Skip if size and time match',
  newer: 'Skip those, and newer ones',
  checksum: 'Skip if the content matches',
  keep: 'Keep them',
};

/** @type {Record<Mode, {purpose: string, source?: string, destination: string}>} */
const HINTS = {
  copy: {purpose: 'Copies a file or a folder to one node or many. Nothing is deleted.',
    destination: 'The copy’s own name. For many nodes, write a hostlist: n[01-64]:data/x'},
  mirror: {purpose: 'Copies a folder, then deletes at the destination what the source lacks. You see the plan first.',
    destination: 'The mirror’s own name. For many nodes, write a hostlist: n[01-64]:data/x'},
  gather: {purpose: 'Copies the same path from many nodes to one.', source: 'Write the nodes as a hostlist: n[01-64]:data/logs',
    destination: 'On one node. {node} stands for each source: a:data/logs/{node}'},
  verify: {purpose: 'Compares a copy with its source by checksum, and writes nothing.',
    destination: 'The copy to check. For many nodes, write a hostlist: n[01-64]:data/x'},
  remove: {purpose: 'Removes a file or a folder from one node or many. You see the plan first.',
    destination: 'Pick a file, or open a folder. For many nodes, write a hostlist: n[01-64]:data/x'},
};

const action = new Action();

/**
 * While a form `follows`, its destination is the source's name in the folder shown.
 * @param {Form} form
 * @returns {Form}
 */
function followed(form) {
  if (!form.follows || !form.to || modeOfForm(form) === 'remove') return form;
  const folder = folderAt(form.to);
  const name = folderAt(form.source ?? '').steps.slice(-1);
  const steps = [...folder.steps, ...modeOfForm(form) === 'gather' ? ['{node}'] : [], ...name];
  return {...form, destination: folder.steps.length ? locationOf({...folder, steps}) : ''};
}

/** @param {Form} changes */
function change(changes) {
  forgetFailures();
  refine(followed({...followed(place().query), ...changes}));
}

/**
 * The attributes that tie a control to the form.
 * @param {Form} form
 * @param {string} name
 * @param {Form} [besides] other changes that typing in it makes
 */
const tied = (form, name, besides) => ({
  name, value: form[name] ?? '', autocomplete: 'off', autocapitalize: 'off', spellcheck: false,
  onInput: (/** @type {{currentTarget: HTMLInputElement}} */ event) => change({[name]: event.currentTarget.value, ...besides}),
});

/**
 * @param {Form} form
 * @param {'from' | 'to'} side the parameter that holds the pane's folder
 * @param {string} node shown at first
 * @param {(location: string) => Form} opening the changes that opening a folder makes
 */
const pane = (form, side, node, opening) => ({
  folder: {...folderAt(form[side] ?? `${node}:`), cursor: form[`${side}_page`]},
  user: form.user?.trim(),
  turn: (cursor = '') => refine({[`${side}_page`]: cursor}),
  open: (/** @type {import('../parts/browser.js').Folder} */ folder) =>
    change({[side]: locationOf(folder), [`${side}_page`]: '', ...opening(folder.steps.length ? locationOf(folder) : '')}),
});

/** @param {Form} form */
const sourceCard = (form) => card('From',
  browserPane({...pane(form, 'from', selfName(), (source) => ({source})),
    label: 'Source', chosen: form.source, writing: false, choose: (source) => change({source})}),
  padded(field('Source', el('input.code', {...tied(form, 'source'), required: true, placeholder: 'node:export/path'}),
    HINTS[modeOfForm(form)].source ?? 'Pick a file, or open a folder for all of it.')));

/** @param {Form} form */
function destinationCard(form) {
  const mode = modeOfForm(form);
  const opening = (/** @type {string} */ destination) => ({destination, follows: mode === 'remove' ? '' : '1'});
  return card(mode === 'remove' ? 'What to remove' : 'To',
    browserPane({...pane(form, 'to', peerNames()[0] ?? selfName(), opening),
      label: 'Destination', chosen: form.destination, writing: mode !== 'verify', choose: (destination) => change({destination, follows: ''})}),
    padded(field(mode === 'remove' ? 'Path' : 'Destination',
      el('input.code', {...tied(form, 'destination', {follows: ''}), required: true, placeholder: 'node:export/path'}), HINTS[mode].destination)));
}

/** @param {Form} form */
function optionsCard(form) {
  const mode = modeOfForm(form);
  const copies = mode !== 'verify' && mode !== 'remove';
  /** @type {(label: string, name: string, placeholder: string, more?: import('../lib/dom.js').Attributes) => Markup} */
  const box = (label, name, placeholder, more) => field(label, el('input', {...tied(form, name), placeholder, ...more}));
  /** @type {(label: string, name: string) => Markup} */
  const check = (label, name) => el('label.check', el('input', {name, type: 'checkbox', checked: Boolean(form[name]),
    onInput: () => change({[name]: form[name] ? '' : 'true'})}), label);
  const actsForUsers = caller().access === 'write' && thisGateway().data?.exports.some(({as_user}) => as_user);
  return card('Options', padded(
    el('div.fields',
      copies && field('Files that exist', select({...tied(form, 'existing'), value: form.existing ?? 'replace'}, EXISTING)),
      mode === 'mirror' && box('Most deletions a node', 'max_delete', 'No limit', {type: 'number', min: 0}),
      mode !== 'remove' && box('Rate limit, MB/s', 'megabytes', 'None', {type: 'number', min: 0, step: 'any'}),
      box('Priority', 'priority', '0', {type: 'number', min: -100, max: 100}),
      box('Deadline', 'deadline', 'Seconds, or a time'),
      box('Slurm job', 'job', 'None'),
      (actsForUsers || form.user) && box('As the user', 'user', 'None'),
      field('Exclude, one glob a line', el('textarea.code', {...tied(form, 'exclude'), rows: 1, placeholder: '*.tmp'}))),
    el('div.row',
      copies && !deletes(mode) && check('Dry run: plan, and write nothing', 'dry_run'),
      mode === 'remove' ? [check('A folder too, with all in it', 'recursive'), check('It may be gone already', 'force')]
        : [check('Fail rather than use a slower transport', 'no_fallback'), check('Do not follow a symlink at either end', 'no_dereference')],
      check('Leave out nodes that are down', 'skip_unavailable'),
      copies && [check('Preserve groups', 'group'), check('Preserve ACLs', 'acl'), check('Preserve owners', 'owner')])));
}

/**
 * @param {Form} query
 * @returns {Page}
 */
export function newTransferView(query) {
  const form = followed(query);
  const mode = modeOfForm(form);
  const label = deletes(mode) ? 'Show the plan' : mode === 'verify' ? 'Verify' : form.dry_run ? 'Start the dry run' : 'Start the transfer';
  const call = offer(label, creation(deletes(mode) ? {...form, dry_run: 'true'} : form));
  return {
    title: 'New transfer',
    subtitle: el('a', {href: linkTo('transfers')}, 'All transfers'),
    body: el('form.content', submits(() => submit(action, call)),
      form.user && caller().access === 'write' && notice('info', `This acts as ${form.user} on user exports only.`, 'On any other it has the gateway’s own rights.'),
      !mayTransfer() && notice('warning', 'You can look, but not start a transfer.', 'That needs the write token, or a personal one.'),
      el('div.row', choices('mode', mode, MODES), el('span.muted', HINTS[mode].purpose)),
      el('div.columns', mode !== 'remove' && sourceCard(form), destinationCard(form)),
      optionsCard(form),
      problemNotice(action.error),
      el('div.row.end', button(label, {type: 'submit', class: 'primary', icon: 'arrow', busy: action.busy, disabled: !mayTransfer()}))),
  };
}
