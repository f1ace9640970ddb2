// One transfer: its progress for each destination, where its time goes, and its errors.
import {urlOf} from '../lib/api.js';
import {el} from '../lib/dom.js';
import {byName, byteRate, bytes, count, duration, percent, perSecond, plural, UNKNOWN, visible, words} from '../lib/format.js';
import {linkTo} from '../lib/place.js';
import {Action, offer, read} from '../lib/store.js';
import {confirm} from '../parts/dialogs.js';
import {icon} from '../parts/icons.js';
import {loaded} from '../parts/loaded.js';
import {badge, button, card, empty, facts, firstOf, meter, mono, muted, nodeLink, notice, padded, problemNotice, stat, table, tag, when}
  from '../parts/widgets.js';

/** @typedef {Schema<'Transfer'>} Transfer */
/** @typedef {Pick<Transfer, 'state' | 'bytes_done'>} Part a transfer, or one of its destinations */

/** @type {Record<Transfer['state'], Tone>} In the order in which destinations are listed. */
const TONES = {failed: 'critical', running: 'busy', queued: 'idle', cancelled: 'down', succeeded: 'ok'};

const change = {id: '', action: new Action()};

/** @param {Part & {dry_run?: boolean}} part */
export const stateBadge = ({state, dry_run}) => el('span.row', badge(TONES[state], words(state)), dry_run && tag('Dry run'));

/** @param {Transfer} transfer */
export const route = ({source, destination}) =>
  el('span.route', mono(visible(source)), el('span', icon('arrow'), mono(visible(destination))));

/**
 * @param {Transfer} transfer
 * @param {Part} part
 */
export function progress({bytes_total}, {state, bytes_done}) {
  const share = state === 'succeeded' ? 1 : bytes_total ? Math.min(bytes_done / bytes_total, 1) : 0;
  return el('div.progress', meter('Progress', share, TONES[state]),
    muted(`${Math.floor(share * 100)}% · ${bytes(bytes_done)}${bytes_total === null ? '' : ` of ${bytes(bytes_total)}`}`));
}

/** @param {Transfer} transfer */
function overview(transfer) {
  const {started_at, finished_at, files_skipped, files_failed} = transfer;
  const elapsed = started_at ? ((finished_at ? Date.parse(finished_at) : Date.now()) - Date.parse(started_at)) / 1000 : null;
  const fileNotes = [files_skipped && `${count(files_skipped)} left alone`, files_failed && `${count(files_failed)} failed`];
  return [
    el('section.card.hero', padded(el('div.row.spread', route(transfer), stateBadge(transfer)), progress(transfer, transfer))),
    el('div.stats',
      stat(finished_at ? 'Mean rate' : 'Rate', byteRate(transfer.bytes_per_second),
        transfer.rate_limit ? `limit ${byteRate(transfer.rate_limit)}` : `${bytes(transfer.bytes_sent)} sent`),
      finished_at ? stat('Took', duration(elapsed), ['ended ', when(finished_at)])
        : stat('Time left', duration(transfer.seconds_left), elapsed !== null && `${duration(Math.max(elapsed, 0))} so far`),
      stat('Files', `${count(transfer.files_done)} of ${count(transfer.files_total)}`,
        fileNotes.filter(Boolean).join(', ') || transfer.files_per_second !== null && perSecond(transfer.files_per_second)),
      stat('Transport', transfer.transport ?? UNKNOWN, [transfer.topology, transfer.lanes > 0 && `, ${plural(transfer.lanes, 'lane')}`,
        transfer.encrypted && ', encrypted'])),
  ];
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
  ['Existing files', transfer.existing],
  ['Priority', transfer.priority],
  ['Attempts', transfer.attempts],
  ['Chunks resent', count(transfer.chunks_resent)],
  ['Sent, of one copy', transfer.bytes_total ? percent(transfer.bytes_sent / transfer.bytes_total) : null],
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
  return card({title: 'Destinations', note: `${all.filter(({state}) => state === 'succeeded').length} of ${all.length} done`},
    table(['Node', 'State', 'Progress', '>Files', 'From', 'Transport'], shown.map((part) => [
      nodeLink(part.node), [stateBadge(part), part.error && el('p.muted', visible(part.error.detail))],
      progress(transfer, part), count(part.files_done), part.via, part.transport,
    ]), shown.map(({node}) => node)), more);
}

/**
 * @param {string} title
 * @param {Schema<'FileNote'>[]} notes
 * @param {Record<string, string>} query
 */
function fileNotes(title, notes, query) {
  const [shown, more] = firstOf(notes, query, title.toLowerCase());
  return notes.length > 0 && card({title, note: count(notes.length)}, table(['Node', 'File', 'Reason'], shown.map((note) =>
    [note.node, note.path && mono(visible(note.path)) || null, [el('strong', words(note.code)), el('p.muted', visible(note.detail))]])), more);
}

/** @param {Transfer} transfer */
function actions({id, state, source, destination}) {
  const {action} = change;
  const again = button('Copy again', {icon: 'copy', href: linkTo('transfers/new', {source, destination})});
  if (state === 'succeeded') return again;
  if (state === 'failed' || state === 'cancelled') {
    const retry = offer('Retry it', {method: 'POST', url: urlOf('/v1/transfers/{id}/retry', {params: {id}})});
    return [button('Retry', {class: 'primary', icon: 'retry', busy: action.busy, onClick: () => action.run(retry)}), again];
  }
  const cancel = offer('Cancel it', {method: 'DELETE', url: urlOf('/v1/transfers/{id}', {params: {id}})});
  return button('Cancel', {icon: 'close', busy: action.busy, onClick: () => confirm('Cancel this transfer?',
    'Files that are whole stay, and partial ones are removed. You can retry it later.', 'Cancel the transfer', () => action.run(cancel))});
}

/**
 * @param {string} id
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function transferView(id, query) {
  if (change.id !== id) Object.assign(change, {id, action: new Action()});
  const resource = read('This transfer', '/v1/transfers/{id}', {params: {id}, every: 2, on: ['transfer']});
  return {
    title: 'Transfer',
    subtitle: [el('a', {href: linkTo('transfers')}, 'All transfers'), '/', mono(id)],
    actions: resource.data && actions(resource.data),
    body: loaded(resource, (transfer) => [
      problemNotice(change.action.error),
      transfer.waiting && notice('idle', 'Waiting:', visible(transfer.waiting)),
      transfer.fallback && notice('warning', `Fell back to ${transfer.transport}:`, transfer.fallback),
      transfer.congested && notice('warning', 'Slowed down.', 'The port is congested, so the transfer leaves room for jobs.'),
      overview(transfer),
      fileNotes('Errors', transfer.errors, query),
      destinations(transfer, query),
      el('div.columns', card('Where the time goes', timeSpent(transfer)), card('Details', details(transfer))),
      fileNotes('Skipped', transfer.skipped, query),
    ]),
  };
}
