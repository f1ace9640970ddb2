// One transfer: its progress for each destination, where its time goes, and its errors.
import {urlOf} from '../lib/api.js';
import {el} from '../lib/dom.js';
import {byName, byteRate, bytes, count, duration, percent, perSecond, plural, UNKNOWN, visible, words} from '../lib/format.js';
import {linkTo} from '../lib/place.js';
import {Action, offer, read} from '../lib/store.js';
import {confirm} from '../parts/dialogs.js';
import {caller, mayTransfer} from '../parts/gateway.js';
import {icon} from '../parts/icons.js';
import {loaded} from '../parts/loaded.js';
import {badge, button, card, empty, facts, firstOf, meter, mono, muted, nodeLink, notice, padded, problemNotice, stat, table, tag, when}
  from '../parts/widgets.js';
import {carryOutButton, changesCard, isPartial, planTotals} from './transfer-changes.js';
import {beyondTheForm, deletes, forgetKey, formOf, modeOf, MODES} from './transfer-request.js';

/** @typedef {Schema<'Transfer'>} Transfer */
/** @typedef {Pick<Transfer['destinations'][number], 'state' | 'bytes_done' | 'deleted'>} Part a transfer, or one of its destinations */

/** @type {Record<Part['state'], Tone>} In the order in which destinations are listed. */
const TONES = {failed: 'critical', running: 'busy', queued: 'idle', cancelled: 'down', skipped: 'warning', succeeded: 'ok'};

/** The gateway keeps this many of a transfer's errors, and of its skipped files. */
const MOST_NOTES = 1000;

const action = new Action();

/**
 * @param {Transfer} transfer
 * @param {Part} part
 */
function stateBadge({dry_run, kind}, {state}) {
  if (state === 'succeeded' && dry_run) return badge('info', 'Planned');
  return badge(TONES[state], state === 'succeeded' && kind === 'verify' ? 'Identical' : words(state));
}

/** @param {Transfer} transfer */
export const status = (transfer) => el('span.row',
  transfer.state === 'failed' && transfer.differences ? badge('critical', 'Differs') : stateBadge(transfer, transfer),
  modeOf(transfer) !== 'copy' && tag(MODES[modeOf(transfer)]), transfer.dry_run && tag('Dry run'));

/** @param {Transfer} transfer */
export const rateOf = ({dry_run, kind, bytes_per_second}) => dry_run || kind === 'remove' ? null : bytes_per_second;

/** @param {Transfer} transfer */
export const route = ({source, destination, files_listed}) => el('span.route',
  source && el('span', mono(visible(source)), files_listed ? tag(`Only ${plural(files_listed, 'listed path')}`) : null),
  el('span', icon(source ? 'arrow' : 'trash'), mono(visible(destination))));

/**
 * @param {Transfer} transfer
 * @param {Part} part
 */
export function progress(transfer, part) {
  const {state, bytes_done} = part;
  if (transfer.dry_run) return muted('A plan only');
  if (transfer.kind === 'remove') return muted(`${count(part.deleted)} removed`);
  // A gather's total is that of all its sources.
  if (part !== transfer && modeOf(transfer) === 'gather') return muted(bytes(bytes_done));
  const {bytes_total} = transfer;
  const share = state === 'succeeded' ? 1 : bytes_total ? Math.min(bytes_done / bytes_total, 1) : 0;
  return el('div.progress', meter('Progress', share, TONES[state]),
    muted(`${Math.floor(share * 100)}% · ${bytes(bytes_done)}${bytes_total === null ? '' : ` of ${bytes(bytes_total)}`}`));
}

/** @param {Transfer} transfer */
function totals(transfer) {
  const {started_at, finished_at, earlier_seconds, attempts, files_skipped, files_failed, destinations: {length: nodes}} = transfer;
  // A retry sets `started_at` anew.
  const elapsed = started_at ? earlier_seconds + Math.max((finished_at ? Date.parse(finished_at) : Date.now()) - Date.parse(started_at), 0) / 1000
    : earlier_seconds || null;
  const mode = modeOf(transfer);
  const fileNotes = [files_skipped && `${count(files_skipped)} left alone`,
    files_failed && (nodes > 1 ? `${count(files_failed)} failed on the ${nodes} nodes together` : `${count(files_failed)} failed`)];
  return el('div.stats',
    mode !== 'remove' && stat(finished_at ? 'Mean rate' : 'Rate', byteRate(rateOf(transfer)),
      transfer.rate_limit ? `limit ${byteRate(transfer.rate_limit)}` : `${bytes(transfer.bytes_sent)} sent`),
    finished_at ? stat('Took', duration(elapsed), [attempts > 1 && `in ${attempts} attempts; `, 'ended ', when(finished_at)])
      : stat('Time left', duration(transfer.seconds_left), elapsed !== null && `${duration(elapsed)} so far`),
    deletes(mode) && stat('Deleted', count(transfer.deleted)),
    mode === 'verify' && stat('Differences', count(transfer.differences)),
    mode !== 'remove' && [
      stat(nodes > 1 && mode !== 'gather' ? 'Files, mean of the nodes' : 'Files', `${count(transfer.files_done)} of ${count(transfer.files_total)}`,
        fileNotes.filter(Boolean).join(', ') || rateOf(transfer) !== null && perSecond(transfer.files_per_second)),
      stat('Transport', transfer.transport ?? UNKNOWN,
        [transfer.topology, transfer.lanes > 0 && `, ${plural(transfer.lanes, 'lane')}`, transfer.encrypted && ', encrypted']),
    ]);
}

/** @param {Transfer} transfer */
function timeSpent({time_spent}) {
  const parts = Object.entries(time_spent ?? {});
  const total = parts.reduce((sum, [, seconds]) => sum + seconds, 0);
  if (!total) return empty('idle', 'Nothing has been waited for');
  return padded(el('div.shares', parts.map(([name, seconds]) => [
    el('span', words(name)), meter(words(name), seconds / total),
    el('strong', `${Math.round(100 * seconds / total)}%`), muted(duration(seconds)),
  ])));
}

/** @param {Transfer} transfer */
const details = (transfer) => padded(facts([
  ['User', transfer.user ?? 'none'],
  ['Slurm job', transfer.job ?? 'none'],
  ['Existing files', transfer.kind === 'copy' ? transfer.existing : null],
  ['Also preserved', transfer.preserve?.join(', ') || 'nothing'],
  ['Priority', transfer.priority],
  ['Attempts', transfer.attempts],
  ['Chunks resent', count(transfer.chunks_resent)],
  ['Sent, of one copy', transfer.bytes_total && !transfer.dry_run ? percent(transfer.bytes_sent / transfer.bytes_total) : null],
  ['Created', when(transfer.created_at)],
  ['Deadline', transfer.deadline ? new Date(transfer.deadline).toLocaleString() : 'none'],
  ['Excluded', transfer.exclude?.length ? mono(visible(transfer.exclude.join(' '))) : 'nothing'],
]));

/**
 * @param {Transfer} transfer
 * @param {Record<string, string>} query
 */
function destinations(transfer, query) {
  const rank = (/** @type {Part} */ {state}) => Object.keys(TONES).indexOf(state);
  const all = transfer.destinations.toSorted((a, b) => rank(a) - rank(b) || byName(a.node, b.node));
  const [shown, more] = firstOf(all, query);
  return card({title: modeOf(transfer) === 'gather' ? 'Sources' : 'Destinations', note: `${all.filter(({state}) => state === 'succeeded').length} of ${all.length} done`},
    table(['Node', 'State', 'Progress', '>Files', 'From', 'Transport'], shown.map((part) => [
      nodeLink(part.node), [stateBadge(transfer, part), part.error && el('p.muted', visible(part.error.detail)),
        part.shared_with && el('p.muted', `Has the storage of ${part.shared_with}, so nothing is sent here.`)],
      progress(transfer, part), [count(part.files_done), part.files_failed > 0 && el('p.muted', `${count(part.files_failed)} failed`)], part.via, part.transport,
    ]), shown.map(({node}) => node)), more);
}

/** @param {Schema<'FileNote'>[]} notes */
function tally(notes) {
  const files = notes.filter(({path}) => path !== null).length;
  return [files && plural(files, 'file'), notes.length > files && `${count(notes.length - files)} about a whole node`].filter(Boolean).join(', and ');
}

/**
 * @param {string} title
 * @param {Schema<'FileNote'>[]} notes
 * @param {Record<string, string>} query
 */
function fileNotes(title, notes, query) {
  const [shown, more] = firstOf(notes, query, title.toLowerCase());
  return notes.length > 0 && card({title, note: tally(notes)},
    notes.length >= MOST_NOTES && notice('info', `Only the first ${count(MOST_NOTES)} files are listed.`),
    table(['Node', 'File', 'Reason'], shown.map((note) =>
    [note.node, note.path && mono(visible(note.path)) || null, [el('strong', words(note.code)), el('p.muted', visible(note.detail))]])), more);
}

/**
 * Of a transfer that an administrator made for them, a user can neither list the changes nor ask for a retry.
 * @param {Transfer} transfer
 */
const isMadeForCaller = ({rights}) => caller().access === 'user' && rights !== 'user';

/** @param {Transfer} transfer */
function actions(transfer) {
  const {id, state, dry_run} = transfer;
  const mode = modeOf(transfer);
  const form = formOf(transfer);
  const again = !beyondTheForm(transfer) &&
    button(dry_run ? 'Change it' : `${MODES[mode]} again`, {icon: 'copy', href: linkTo('transfers/new', form), onClick: () => forgetKey(form)});
  if (state === 'succeeded') return [dry_run && again && !isPartial(transfer) && !isMadeForCaller(transfer) && carryOutButton(transfer, action), again];
  if (state === 'failed' || state === 'cancelled') {
    // A retry would delete with no plan shown.
    if (deletes(mode) && !dry_run || isMadeForCaller(transfer)) return again;
    const retry = offer('Retry it', {method: 'POST', url: urlOf('/v1/transfers/{id}/retry', {params: {id}})});
    return [button('Retry', {class: 'primary', icon: 'retry', busy: action.busy, onClick: () => action.run(retry)}), again];
  }
  const cancel = offer('Cancel it', {method: 'DELETE', url: urlOf('/v1/transfers/{id}', {params: {id}})});
  return button('Cancel', {icon: 'close', busy: action.busy, onClick: () => confirm('Cancel this transfer?',
    dry_run || mode === 'verify' ? 'It has changed nothing.'
      : [mode !== 'remove' && 'Files that are whole stay, and partial ones are removed. ', deletes(mode) ? 'What it has deleted stays deleted.' : 'You can retry it later.'],
    'Cancel the transfer', () => action.run(cancel))});
}

/**
 * @param {string} id
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function transferView(id, query) {
  const resource = read('This transfer', '/v1/transfers/{id}', {params: {id}, every: 2, on: ['transfer']});
  return {
    title: resource.data?.dry_run ? 'Plan' : 'Transfer',
    subtitle: [el('a', {href: linkTo('transfers')}, 'All transfers'), '/', mono(id)],
    actions: resource.data && mayTransfer() && actions(resource.data),
    body: loaded(resource, (transfer) => [
      problemNotice(action.error),
      transfer.waiting && notice('idle', 'Waiting:', visible(transfer.waiting)),
      transfer.fallback && notice('warning', `Fell back to ${transfer.transport}:`, transfer.fallback),
      transfer.congested && notice('warning', 'Slowed down.', 'The port is congested, so the transfer leaves room for jobs.'),
      transfer.warnings.map(({code, detail, count: times}) => notice('warning', `${words(code)} (${count(times)}):`, visible(detail ?? ''))),
      el('section.card.hero', padded(el('div.row.spread', route(transfer), status(transfer)), progress(transfer, transfer))),
      isPartial(transfer) && notice('warning', 'This plan cannot be carried out.', 'It does not show what would go from the nodes that it left out. Plan again without them.'),
      transfer.finished_at && beyondTheForm(transfer) &&
        notice('info', 'This cannot be repeated here.', `It has ${beyondTheForm(transfer)}, which the form cannot hold. Use the command line or the API.`),
      transfer.dry_run ? planTotals(transfer) : totals(transfer),
      isMadeForCaller(transfer) ? notice('info', 'An administrator made this for you.', 'Only one can list its changes, retry it or carry it out.')
        : changesCard(transfer, query),
      fileNotes('Errors', transfer.errors, query),
      destinations(transfer, query),
      el('div.columns', !transfer.dry_run && card('Where the time goes', timeSpent(transfer)), card('Details', details(transfer))),
      fileNotes('Skipped', transfer.skipped, query),
    ]),
  };
}
