// Every node, worst first, with its findings.
import {el} from '../lib/dom.js';
import {byName, byteRate, count, plural, words} from '../lib/format.js';
import {linkTo, linkWith} from '../lib/place.js';
import {read} from '../lib/store.js';
import {selfName} from '../parts/gateway.js';
import {conditionBadge, CONDITIONS, findingLine} from '../parts/health.js';
import {icon} from '../parts/icons.js';
import {loaded} from '../parts/loaded.js';
import {button, card, empty, firstOf, mono, muted, nodeLink, notice, padded, searchBox, simulatedTag, table, tag, when}
  from '../parts/widgets.js';

/** @typedef {Schema<'NodeSummary'>} Summary */

/** Up to this many nodes, the map has room for their names. */
const NAMED_TILES = 48;
const ORDER = Object.keys(CONDITIONS);

/** @param {Summary} node */
const conditionOf = ({state, health}) => state === 'reachable' ? health?.status ?? 'unknown' : state;

/** @param {Summary} node */
const findingsOf = (node) => node.health?.findings ?? [];

/**
 * @param {Summary} a
 * @param {Summary} b
 */
const worstFirst = (a, b) => ORDER.indexOf(conditionOf(a)) - ORDER.indexOf(conditionOf(b)) ||
  findingsOf(b).length - findingsOf(a).length || byName(a.name, b.name);

/**
 * @param {Summary} node
 * @param {Record<string, string>} query
 */
function matches(node, {condition, q = ''}) {
  const text = [node.name, node.error?.detail, ...findingsOf(node).flatMap(({code, summary}) => [words(code), summary])].join('\n');
  return (!condition || conditionOf(node) === condition) && text.toLowerCase().includes(q.trim().toLowerCase());
}

/**
 * @param {Summary[]} nodes
 * @param {string} [chosen]
 */
function tallies(nodes, chosen) {
  const groups = Map.groupBy(nodes, (node) => String(conditionOf(node)));
  return el('div.stats', Object.entries(CONDITIONS).map(([condition, {tone, label}]) => {
    const number = groups.get(condition)?.length ?? 0;
    return (number > 0 || condition !== 'unknown' || chosen === condition) && el('a.stat.tally',
      {'class': number > 0 && tone, 'href': linkWith({condition: chosen === condition ? null : condition}), 'aria-current': chosen === condition},
      el('span.label', icon(tone), label), el('span.value', count(number)));
  }));
}

/** @param {Summary[]} nodes */
function commonFindings(nodes) {
  const codes = Map.groupBy(nodes.flatMap((node) => [...new Set(findingsOf(node).map(({code}) => code))]), words);
  return [...codes].sort(([, a], [, b]) => b.length - a.length).map(([label, {length}]) =>
    el('a.tag', {href: linkWith({q: label, condition: null})}, label, el('strong', count(length))));
}

/**
 * The table has the same links for the keyboard, without a thousand stops on the way.
 * @param {Summary[]} nodes
 * @param {Set<Summary>} matching
 */
function map(nodes, matching) {
  const named = nodes.length <= NAMED_TILES;
  const tiles = nodes.toSorted((a, b) => byName(a.name, b.name)).map((node) => {
    const {tone, label} = CONDITIONS[conditionOf(node)];
    return el(`a.${tone}`, {href: linkTo(`nodes/${node.name}`), title: `${node.name}: ${label}`, tabindex: -1, class: !matching.has(node) && 'faded'},
      (named || tone !== 'ok') && icon(tone), named && node.name);
  });
  return card({title: 'Map', note: 'by name', tools: commonFindings(nodes)}, padded(el('div.map', {class: named && 'named'}, tiles)));
}

/** @param {Summary} node */
function findingsCell(node) {
  const findings = findingsOf(node);
  if (!node.stale) return findings.length ? el('ul', findings.map(findingLine)) : muted('None');
  return [
    node.error && el('p', node.error.detail),
    el('p.muted', node.last_seen ? ['Stale: last heard ', when(node.last_seen), findings.length > 0 && ', with:'] : 'Never heard from'),
    el('ul.muted', findings.map(findingLine)),
  ];
}

/** @param {Summary} node */
function loadCells({load, stale}) {
  if (!load || stale) return [null, null, null];
  return [
    [`${load.lanes_open} of ${load.max_endpoints}`, load.lanes_waiting > 0 && el('p.muted', `${load.lanes_waiting} waiting`)],
    [count(load.transfers_running), load.transfers_queued > 0 && el('p.muted', `${load.transfers_queued} queued`)],
    load.sent_per_second === null ? null : byteRate(load.sent_per_second + (load.received_per_second ?? 0)),
  ];
}

/** @param {Summary[]} nodes */
const nodeTable = (nodes) => table(['Node', 'Status', 'Findings', '>Lanes', '>Transfers', '>Copying', '>Version'], nodes.map((node) => [
  el('div.row', nodeLink(node.name), node.self && tag('This gateway'), node.load?.drained && tag('Drained'), node.simulated && simulatedTag()),
  conditionBadge(conditionOf(node)), findingsCell(node), ...loadCells(node), node.version,
]), nodes.map(({name}) => name));

/**
 * @param {Summary[]} nodes
 * @param {Record<string, string>} query
 */
function overview(nodes, query) {
  const matching = nodes.filter((node) => matches(node, query)).sort(worstFirst);
  const [shown, more] = firstOf(matching, query);
  return [
    tallies(nodes, query.condition),
    nodes.length > 1 ? map(nodes, new Set(matching))
      : notice('info', 'This gateway has no peers.', ['Name the others with ', mono('--peer NAME=URL'), ' to see them here.']),
    card({title: 'Nodes', note: 'worst first', tools: searchBox('Node or finding', query.q)},
      shown.length ? nodeTable(shown) : empty('search', 'No node matches', null, button('Show all nodes', {href: linkTo('cluster')})), more),
  ];
}

/** @param {Summary[]} nodes */
function headline(nodes) {
  const sick = nodes.filter((node) => conditionOf(node) !== 'ok').length;
  const verdict = sick ? `${count(sick)} ${sick === 1 ? 'needs' : 'need'} attention` : 'all healthy';
  return `${plural(nodes.length, 'node')} as seen from ${selfName()}: ${verdict}`;
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function clusterView(query) {
  const summary = read('Every node’s summary', '/v1/cluster/summary', {query: {limit: 20000}, every: 2, on: ['link', 'peer']});
  return {
    title: 'Cluster',
    subtitle: summary.data && headline(summary.data.nodes),
    body: loaded(summary, ({nodes}) => overview(nodes, query)),
  };
}
