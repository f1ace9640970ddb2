// Transfers: the list, and the way to a new one and to each one's progress.
import {session} from '../lib/api.js';
import {el} from '../lib/dom.js';
import {byteRate} from '../lib/format.js';
import {linkTo} from '../lib/place.js';
import {read} from '../lib/store.js';
import {signInPrompt} from '../parts/dialogs.js';
import {selfName} from '../parts/gateway.js';
import {loaded} from '../parts/loaded.js';
import {button, card, choices, empty, pager, table, when} from '../parts/widgets.js';
import {newTransferView} from './transfer-new.js';
import {progress, route, stateBadge, transferView} from './transfer.js';

const FILTERS = {'': 'All', 'queued,running': 'Active', 'failed': 'Failed', 'succeeded': 'Succeeded', 'cancelled': 'Cancelled'};

const newButton = () => button('New transfer', {class: 'primary', icon: 'plus', href: linkTo('transfers/new')});

/** @param {Schema<'Transfer'>[]} transfers */
const transferTable = (transfers) => table(['Transfer', 'State', 'Progress', '>Rate', 'Transport', '>Created'],
  transfers.map((transfer) => [
    el('a', {href: linkTo(`transfers/${transfer.id}`)}, route(transfer)),
    stateBadge(transfer), progress(transfer, transfer), byteRate(transfer.bytes_per_second),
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
  const {state = '', cursor} = query;
  const list = read('The transfers', '/v1/transfers', {query: {state, cursor, limit: 50}, every: 5, on: ['transfer']});
  const nothing = state ? empty('search', 'No transfer is in that state')
    : empty('transfers', 'No transfers yet', 'Copy a file or a folder to one node, or to a whole partition at once.', newButton());
  return {
    title: 'Transfers',
    subtitle: `Submitted to the gateway ${selfName()}, newest first`,
    actions: newButton(),
    body: card({title: 'Journal', tools: choices('state', state, FILTERS)},
      loaded(list, ({transfers, next_cursor}) => [transfers.length ? transferTable(transfers) : nothing, pager(cursor, next_cursor)])),
  };
}
