// Every node, worst first, with its findings.
import {el} from '../lib/dom.js';
import {byName, byteRate, count, plural, visible, words} from '../lib/format.js';
import {linkTo, linkWith} from '../lib/place.js';
import {read} from '../lib/store.js';
import {selfName} from '../parts/gateway.js';
import {conditionBadge, CONDITIONS, findingLine, switchNotices} from '../parts/health.js';
import {icon} from '../parts/icons.js';
import {loaded} from '../parts/loaded.js';
import {button, card, choices, empty, firstOf, mono, muted, nodeLink, notice, padded, searchBox, simulatedTag, table, tag, when}
  from '../parts/widgets.js';

/** @typedef {Schema<'NodeSummary'>} Summary */

/** Up to this many nodes, the map has room for their names. */
const NAMED_TILES = 48;
const ORDER = Object.keys(CONDITIONS);

/** @param {Summary} node */
const conditionOf = ({state, health}) => state === 'reachable' ? health?.status ?? 'unknown' : state;

/** @param {Summary} node */
const findingsOf = (node) => node.health?.findings ?? [];

/** @param {Summary} node */
const switchesOf = (node) => node.neighbors ?? [];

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
  const text = [node.name, node.error?.detail, ...switchesOf(node).map(({description}) => description),
    ...findingsOf(node).flatMap(({code, summary}) => [words(code), summary])].join('\n');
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
 * @param {boolean} named
 */
function tilesOf(nodes, matching, named) {
  const tiles = nodes.toSorted((a, b) => byName(a.name, b.name)).map((node) => {
    const {tone, label} = CONDITIONS[conditionOf(node)];
    return el(`a.${tone}`, {href: linkTo(`nodes/${node.name}`), title: `${node.name}: ${label}`, tabindex: -1, class: !matching.has(node) && 'faded'},
      (named || tone !== 'ok') && icon(tone), named && node.name);
  });
  return el('div.map', {class: named && 'named'}, tiles);
}

/**
 * A node with rails on several switches is under each. The switch with the most trouble is first.
 * @param {Summary[]} nodes
 */
function bySwitch(nodes) {
  const cables = nodes.flatMap((node) => switchesOf(node).length
    ? switchesOf(node).map(({guid, description}) => ({node, guid, name: visible(description) || String(guid)}))
    : [{node, guid: null, name: 'Switch unknown'}]);
  return [...Map.groupBy(cables, ({guid}) => guid).values()].map((group) => {
    const members = [...new Set(group.map(({node}) => node))];
    return {name: group[0].name, members, sick: members.filter((node) => conditionOf(node) !== 'ok').length};
  }).sort((a, b) => b.sick - a.sick || byName(a.name, b.name));
}

/**
 * @param {Summary[]} nodes
 * @param {Set<Summary>} matching
 * @param {Record<string, string>} query
 */
function map(nodes, matching, {by = 'name'}) {
  const named = nodes.length <= NAMED_TILES;
  return card({title: 'Map', tools: [commonFindings(nodes), choices('by', by, {name: 'By name', switch: 'By switch'})]}, padded(by === 'switch'
    ? el('div.switches', bySwitch(nodes).map(({name, members, sick}) => el('section',
      el('div.row.spread', el('h3', name), muted(sick ? `${count(sick)} of ${count(members.length)} need attention` : plural(members.length, 'node'))),
      tilesOf(members, matching, named))))
    : tilesOf(nodes, matching, named)));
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
    nodes.length > 1 ? map(nodes, new Set(matching), query)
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
    body: loaded(summary, ({nodes, findings}) => [switchNotices(findings), overview(nodes, query)]),
  };
}
