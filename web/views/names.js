// Names: resolving one across the cluster, searching a node's entries, and changing this node's.
import {urlOf} from '../lib/api.js';
import {bind, el, submits} from '../lib/dom.js';
import {duration, visible} from '../lib/format.js';
import {go, linkWith} from '../lib/place.js';
import {Action, offer, read, reload} from '../lib/store.js';
import {confirm, withToken} from '../parts/dialogs.js';
import {mayAdminister, nodePicker, selfName, settingOf, via} from '../parts/gateway.js';
import {loaded} from '../parts/loaded.js';
import {badge, button, card, empty, facts, field, mono, nodeLink, notice, padded, pager, problemNotice, searchBox, table, tag}
  from '../parts/widgets.js';

const LEARNT = {local: 'from this node’s own entries', peer: 'from a peer', name_server: 'from a libfabric name server'};

const BLANK = {name: '', address: '', service: '', ttl: ''};
const draft = {...BLANK};
const publishing = new Action();
const removing = new Action();

/** @param {string} text a name, an address, or "node #service" */
function lookUp(text) {
  const ask = (/** @type {string} */ label, /** @type {Query} */ query) =>
    read(label, '/v1/resolve', {query: {...query, fresh: true}, every: 3, on: ['name']});
  const [, node, service] = /^(\S*)\s*#(\d+)$/.exec(text) ?? [];
  if (service) return ask('Resolve it', {node, service});
  if (/^fi_\w+:\/\//i.test(text)) return ask('Resolve it', {address: text});
  // 0xbeef is a good name and a good epid.
  const named = ask('Resolve it', {name: text});
  return named.error && /^0x[\da-f]+$/i.test(text) ? ask('Resolve it as an address', {address: text}) : named;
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
  const answer = text && lookUp(text);
  // An address that no longer resolves must not stay on show.
  const outcome = answer && (answer.error?.status ? {error: answer.error} : answer);
  return card('Resolve',
    el('form.padded', {key: text, ...submits(ask)}, el('div.ask',
      field('A name, an address, or node #service', el('input.code', {name: 'resolve', defaultValue: text, required: true, autocapitalize: 'off', spellcheck: false})),
      button('Resolve', {type: 'submit', class: 'primary', icon: 'search'}))),
    outcome && loaded(outcome, (found) => resolution(/** @type {Schema<'Resolution'>} */ (found))));
}

/** @param {string} name */
const nameUrl = (name) => urlOf('/v1/names/{name}', {params: {name}});

function publishCard() {
  const {name, address, service, ttl} = draft;
  const replace = {method: 'PUT', url: nameUrl(name.trim() || 'NAME'),
    body: {address: address.trim(), service: Number(service) || undefined, ttl: Number(ttl) || undefined}};
  const create = offer('Publish the name', {...replace, headers: {'If-None-Match': '*'}});
  const publish = async (/** @type {import('../lib/api.js').Call} */ call) => {
    if (await publishing.run(call)) Object.assign(draft, BLANK);
  };
  return card(`Publish on ${selfName()}`, !mayAdminister() ? notice('info', 'Publishing and removing names need the write token.')
    : el('form.padded', submits(withToken(() => publish(create))),
      el('div.fields',
        field('New name', el('input.code', {...bind(draft, 'name'), required: true})),
        field('Its address', el('input.code', {...bind(draft, 'address'), required: true, placeholder: '0x50b02'})),
        field('Service', el('input', {...bind(draft, 'service'), type: 'number', min: 0, placeholder: 'None'})),
        field('Lease, seconds', el('input', {...bind(draft, 'ttl'), type: 'number', min: 1, placeholder: settingOf(selfName(), 'name_ttl')})),
        button('Publish', {type: 'submit', icon: 'plus', busy: publishing.busy})),
      publishing.error?.status === 412 ? notice('warning', `${name} is taken here.`, null, button('Replace it', {onClick: () => publish(replace)}))
        : problemNotice(publishing.error)));
}

/** @param {Schema<'Name'>} entry */
function removeButton({name, node, address, generation, origin}) {
  if (via(node) || origin === 'gateway' || !mayAdminister()) return '';
  // If-Match spares an entry that was replaced while the question was open.
  const call = {method: 'DELETE', url: nameUrl(name), headers: {'If-Match': `"${generation}"`}};
  return button('Remove', {'aria-label': `Remove ${name}`, 'icon': 'trash',
    'onClick': withToken(() => confirm(`Remove ${name}?`, `Programs will no longer find ${address} by it.`, 'Remove the name', () => removing.run(call)))});
}

/** @param {Schema<'Name'>[]} names */
const nameTable = (names) => table(['Name', 'Address', '>Service', '>Lease left', 'Origin', 'Metadata', '>Change'], names.map((entry) => [
  el('a.strong', {href: linkWith({resolve: entry.name}), onClick: () => scrollTo(0, 0)}, entry.name),
  mono(entry.address), entry.service, leaseOf(entry), tag(entry.origin), metadataOf(entry), removeButton(entry),
]), names.map(({name}) => name));

/** @param {Record<string, string>} query */
function listCard({node = selfName(), q = '', cursor}) {
  const list = read('The entries', '/v1/names', {query: {node: via(node), prefix: q.trim(), cursor, limit: 50}, every: 3, on: ['name']});
  const nothing = q ? empty('search', 'No name starts so')
    : empty('names', `${node} holds no names`, 'Programs register them through libfabric’s name server.');
  const pick = nodePicker('Another node', (other) => go(linkWith({node: other, cursor: null})));
  return card({title: `Registered on ${node}`, tools: [el('div', {key: node}, pick), searchBox('Name starts with', q)]},
    problemNotice(removing.error),
    loaded(list, ({names, next_cursor}) => [names.length ? nameTable(names) : nothing, pager(cursor, next_cursor)]));
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export const namesView = (query) => ({
  title: 'Names',
  subtitle: 'Where a service is on the fabric',
  body: [resolveCard(query.resolve), listCard(query), publishCard()],
});
