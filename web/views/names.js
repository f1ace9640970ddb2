// Names: resolving one across the cluster, and searching a node's entries.
import {el, submits} from '../lib/dom.js';
import {duration, visible} from '../lib/format.js';
import {go, linkWith} from '../lib/place.js';
import {read, reload} from '../lib/store.js';
import {nodePicker, selfName, via} from '../parts/gateway.js';
import {loaded} from '../parts/loaded.js';
import {badge, button, card, empty, facts, field, mono, nodeLink, notice, padded, pager, searchBox, table, tag} from '../parts/widgets.js';

const LEARNT = {local: 'from this node’s own entries', peer: 'from a peer', name_server: 'from a libfabric name server'};

/**
 * @param {string} text a name, an address, or "node #service"
 * @returns {Query}
 */
function question(text) {
  const [, node, service] = /^(\S*)\s*#(\d+)$/.exec(text) ?? [];
  if (service) return {node, service};
  return /^(0x[\da-f]+$|fi_\w+:\/\/)/i.test(text) ? {address: text} : {name: text};
}

/** @param {{metadata: object}} entry */
const metadataOf = ({metadata}) => Object.keys(metadata).length ? mono(visible(JSON.stringify(metadata))) : null;

/** @param {{ttl: number | null}} entry */
const leaseOf = ({ttl}) => ttl === null ? 'No lease' : duration(ttl);

/** @param {Schema<'Resolution'>} found */
function resolution(found) {
  const {decoded} = found;
  return padded(
    el('div.row', badge('ok', 'Found'), el('code.address', found.address), found.cached && tag('Cached'), decoded?.shm_only && tag('Shared memory only')),
    found.claims > 1 && notice('warning', `${found.claims} nodes claim this name.`),
    facts([
      ['Name', mono(found.name)], ['Node', nodeLink(found.node)], ['Service', found.service], ['Lease left', leaseOf(found)],
      ['Learnt', `${LEARNT[found.via]}, ${duration(found.age)} ago`], ['Metadata', metadataOf(found)],
      ['Epid', mono(decoded?.epid)], ['LID', decoded?.lid], ['Context', decoded?.context], ['Subcontext', decoded?.subcontext],
    ]));
}

/** @param {string} [text] */
function resolveCard(text) {
  const ask = (/** @type {Record<string, string>} */ {resolve}) => resolve === text ? reload() : go(linkWith({resolve}));
  const answer = text && read('Resolve it', '/v1/resolve', {query: question(text)});
  // An address that no longer resolves must not stay on show.
  const outcome = answer && (answer.error?.status ? {error: answer.error} : answer);
  return card('Resolve',
    el('form.padded', {key: text, ...submits(ask)}, el('div.ask',
      field('A name, an address, or node #service', el('input.code', {name: 'resolve', defaultValue: text, required: true, autocapitalize: 'off', spellcheck: false})),
      button('Resolve', {type: 'submit', class: 'primary', icon: 'search'}))),
    outcome && loaded(outcome, (found) => resolution(/** @type {Schema<'Resolution'>} */ (found))));
}

/** @param {Schema<'Name'>[]} names */
const nameTable = (names) => table(['Name', 'Address', '>Service', '>Lease left', 'Origin', 'Metadata'], names.map((entry) => [
  el('a.strong', {href: linkWith({resolve: entry.name}), onClick: () => scrollTo(0, 0)}, entry.name),
  mono(entry.address), entry.service, leaseOf(entry), tag(entry.origin), metadataOf(entry),
]), names.map(({name}) => name));

/** @param {Record<string, string>} query */
function listCard({node = selfName(), q = '', cursor}) {
  const list = read('The entries', '/v1/names', {query: {node: via(node), prefix: q.trim(), cursor, limit: 50}, every: 3, on: ['name']});
  const nothing = q ? empty('search', 'No name starts so')
    : empty('names', `${node} holds no names`, ['Programs register them through libfabric’s name server, and scripts with ', mono('PUT /v1/names/{name}'), '.']);
  const pick = nodePicker('Another node', (other) => go(linkWith({node: other, cursor: null})));
  return card({title: `Registered on ${node}`, tools: [el('div', {key: node}, pick), searchBox('Name starts with', q)]},
    loaded(list, ({names, next_cursor}) => [names.length ? nameTable(names) : nothing, pager(cursor, next_cursor)]));
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export const namesView = (query) => ({
  title: 'Names',
  subtitle: 'Where a service is on the fabric',
  body: [resolveCard(query.resolve), listCard(query)],
});
