// Transfers: the list, and the way to a new one and to each one's progress.
import {session} from '../lib/api.js';
import {el} from '../lib/dom.js';
import {byteRate} from '../lib/format.js';
import {linkTo} from '../lib/place.js';
import {read} from '../lib/store.js';
import {signInPrompt} from '../parts/dialogs.js';
import {caller, mayTransfer, selfName} from '../parts/gateway.js';
import {loaded} from '../parts/loaded.js';
import {button, card, choices, empty, firstOf, mono, pager, searchBox, table, when} from '../parts/widgets.js';
import {newTransferView} from './transfer-new.js';
import {progress, rateOf, route, status, transferView} from './transfer.js';

const FILTERS = {'': 'All', 'queued,running': 'Active', 'failed': 'Failed', 'succeeded': 'Succeeded', 'cancelled': 'Cancelled'};

/** The API searches by prefix only, so a search is made here, in pages of this size. */
const SEARCHED = 1000;

const newButton = () => mayTransfer() && button('New transfer', {class: 'primary', icon: 'plus', href: linkTo('transfers/new')});

/** @param {Schema<'Transfer'>[]} transfers */
const transferTable = (transfers) => table(['Transfer', 'Id', 'State', 'Progress', '>Rate', 'Transport', '>Created'],
  transfers.map((transfer) => [
    el('a', {href: linkTo(`transfers/${transfer.id}`)}, route(transfer)),
    [el('span.id', mono(transfer.id)), transfer.user && el('p.muted', transfer.user)],
    status(transfer), progress(transfer, transfer), byteRate(rateOf(transfer)),
    transfer.transport, when(transfer.created_at),
  ]), transfers.map(({id}) => id));

/**
 * @param {Record<string, string>} query
 * @param {string} item
 * @returns {Page}
 */
export function transfersView(query, item) {
  if (!session.token) return {title: 'Transfers', body: el('div.card', signInPrompt('see and start transfers'))};
  if (item) return item === 'new' ? newTransferView(query) : transferView(item, query);
  const {state = '', cursor, q = ''} = query;
  const sought = q.trim().toLowerCase();
  const matches = (/** @type {Schema<'Transfer'>} */ {id, source, destination, user, job}) =>
    [id, source, destination, user, job].join('\n').toLowerCase().includes(sought);
  const list = read('The transfers', '/v1/transfers', {query: {state, cursor, limit: sought ? SEARCHED : 50}, every: 5, on: ['transfer']});
  const nothing = sought ? empty('search', 'No transfer matches', list.data?.next_cursor && 'Older ones are on the next page.')
    : state ? empty('search', 'No transfer is in that state')
    : empty('transfers', 'No transfers yet', 'Copy a file or a folder to one node, or to a whole partition at once.', newButton());
  return {
    title: 'Transfers',
    subtitle: `Submitted to the gateway ${selfName()}${caller().user ? ` by ${caller().user}` : ''}, newest first`,
    actions: newButton(),
    body: card({title: 'Journal', tools: [searchBox('Id, path, user or job', q), choices('state', state, FILTERS)]},
      loaded(list, ({transfers, next_cursor}) => {
        const [shown, more] = firstOf(transfers.filter(matches), query);
        return [shown.length ? transferTable(shown) : nothing, more, pager(cursor, next_cursor)];
      })),
  };
}
