// What a dry run would change, a mirror has deleted, or a verify has found; and acting on a plan.
import {el} from '../lib/dom.js';
import {ago, bytes, count, plural, visible, words} from '../lib/format.js';
import {offer, read} from '../lib/store.js';
import {confirm} from '../parts/dialogs.js';
import {loaded} from '../parts/loaded.js';
import {badge, button, card, empty, firstOf, mono, notice, pager, stat, table} from '../parts/widgets.js';
import {creation, deletes, formOf, modeOf, submit} from './transfer-request.js';

/** @typedef {Schema<'Transfer'>} Transfer */

/** @type {Record<Reply<'/v1/transfers/{id}/changes'>['changes'][number]['change'], Tone>} */
const TONES = {create: 'ok', replace: 'warning', delete: 'critical', missing: 'critical', extra: 'warning', differs: 'critical'};

/** The most that the gateway gives at once. */
const PAGE = 10_000;

/** @param {number} number */
const entries = (number) => `${count(number)} ${number === 1 ? 'entry' : 'entries'}`;

/**
 * @param {Transfer} transfer
 * @param {Record<string, string>} query
 */
export function changesCard(transfer, query) {
  const {id, dry_run, kind, changes, state} = transfer;
  if (!dry_run && kind !== 'verify' && !changes) return null;
  const list = read('Its changes', '/v1/transfers/{id}/changes', {params: {id}, query: {cursor: query.cursor, limit: PAGE}, version: `${state} ${changes}`});
  const nothing = state === 'succeeded' && !changes ? empty('ok', dry_run ? 'Nothing would change' : 'Nothing differs') : empty('idle', 'None is listed');
  return card({title: dry_run ? 'Plan' : kind === 'verify' ? 'Differences' : 'Deleted', note: count(changes)},
    transfer.changes_cut && notice('warning', 'This list is not whole.', 'A transfer keeps at most 100,000 changes. The counts above are whole.'),
    loaded(list, (page) => {
      // The gateway lists a mirror's deletions last, behind all that it copies.
      const {going = [], others = []} = Object.groupBy(page.changes, ({change}) => change === 'delete' ? 'going' : 'others');
      const [shown, more] = firstOf([...going, ...others], query, 'changes');
      return [
        page.next_cursor && deletes(modeOf(transfer)) && notice('warning', `This page has ${count(going.length)} of the ${count(transfer.deleted)} deletions.`),
        shown.length ? table(['Path', 'Change', 'Node'], shown.map(({node, path, change}) =>
          [mono(visible(path)), badge(TONES[change], words(change)), node])) : nothing,
        more, pager(query.cursor, page.next_cursor),
      ];
    }));
}

/**
 * Whether a plan to delete has left out a node, which could be back when it is carried out.
 * @param {Transfer} plan
 */
export const isPartial = (plan) => plan.dry_run && deletes(modeOf(plan)) && plan.destinations.some(({state}) => state === 'skipped');

/** @param {Transfer} plan */
export function planTotals(plan) {
  const {files_done, files_skipped, bytes_done, bytes_skipped, deleted, destinations} = plan;
  const mean = destinations.length > 1 && modeOf(plan) !== 'gather' && ', mean of the nodes';
  return el('div.stats',
    plan.kind !== 'remove' && [
      stat('Would copy', plural(files_done - files_skipped, 'file'), [bytes(bytes_done - bytes_skipped), mean]),
      stat('Would leave alone', plural(files_skipped, 'file'), [bytes(bytes_skipped), mean]),
    ],
    deletes(modeOf(plan)) && stat('Would delete', entries(deleted), `on ${plural(destinations.filter((node) => node.deleted).length, 'node')}`));
}

/**
 * A mirror is held to its plan: a node from which more would go than the plan's most loses nothing.
 * @param {Transfer} plan
 * @param {import('../lib/store.js').Action} action
 */
export function carryOutButton(plan, action) {
  const mode = modeOf(plan);
  const most = Math.max(...plan.destinations.map(({deleted}) => deleted));
  const call = offer('Carry it out', creation({...formOf(plan), dry_run: '', max_delete: String(most)}));
  const run = () => submit(action, call);
  const ask = () => confirm(`Delete ${entries(plan.deleted)}?`, [
    'They go from ', mono(visible(plan.destination)), ` for good. The plan was made ${ago(plan.finished_at ?? 0)}. `,
    mode === 'mirror' ? `If more than ${count(most)} would go from a node now, none is deleted there.` : 'What was put there since goes too.',
  ], mode === 'mirror' ? 'Mirror and delete' : 'Remove', run);
  return button('Carry it out', {class: deletes(mode) ? 'danger' : 'primary', icon: 'arrow', busy: action.busy, onClick: deletes(mode) ? ask : run});
}
