// Link tests: starting one, and its figures as heat maps.
import {urlOf} from '../lib/api.js';
import {bind, el, submits} from '../lib/dom.js';
import {byName, byteRate, measure, percent, plural, words} from '../lib/format.js';
import {go, linkTo} from '../lib/place.js';
import {Action, offer, read} from '../lib/store.js';
import {withToken} from '../parts/dialogs.js';
import {mayAdminister, peerNames, selfName} from '../parts/gateway.js';
import {icon} from '../parts/icons.js';
import {loaded} from '../parts/loaded.js';
import {badge, button, card, empty, field, firstOf, meter, muted, nodeLink, notice, padded, problemNotice, simulatedTag, stat, table, when}
  from '../parts/widgets.js';

/** @typedef {Schema<'LinkTest'>} LinkTest */

/** @type {Record<LinkTest['state'], Tone>} */
const TONES = {running: 'busy', succeeded: 'info', failed: 'critical', cancelled: 'down'};
/** Up to this many, tiles have room for names and figures, and every pair for a cell. */
const FEW = 24;

const draft = {nodes: '', allPairs: false};
const action = new Action();

/** @param {Schema<'LinkTestSummary'>} test */
const stateBadge = ({state}) => badge(TONES[state], state === 'succeeded' ? 'Finished' : words(state));

/** @param {{node: string, unit: string | null}} rail */
const railName = ({node, unit}) => unit ? `${node} ${unit}` : node;

/**
 * The class of a tile, from cool at the typical bandwidth to hot under `slow_below` of it.
 * @param {LinkTest} test
 * @param {number | null} rate
 */
function heat({typical, slow_below}, rate) {
  if (rate === null || !typical.bytes_per_second) return 'down';
  const shortfall = (1 - rate / typical.bytes_per_second) / (1 - slow_below);
  return `heat-${Math.min(Math.max(Math.floor(shortfall * 3), 0), 3)}`;
}

/** @param {LinkTest} test */
function railMap(test) {
  // A rail may be slow for its latency alone.
  const slow = new Set(test.slow.map(railName));
  const tiles = [
    ...test.rails.map((rail) => ({...rail, rate: Math.min(rail.send_bytes_per_second, rail.receive_bytes_per_second)})),
    ...test.untested.map((rail) => ({...rail, neighbor: null, rate: null})),
  ].sort((a, b) => byName(railName(a), railName(b)));
  const named = tiles.length <= FEW;
  const third = (/** @type {number} */ steps) => percent(1 - steps * (1 - test.slow_below) / 3);
  return card({title: 'Rails', note: 'each one’s best bandwidth, in its slower direction'}, padded(
    el('div.map', {class: named && 'named'}, tiles.map((rail) => el(`a.${slow.has(railName(rail)) ? 'heat-3' : heat(test, rail.rate)}`, {
      href: linkTo(`nodes/${rail.node}`), tabindex: -1,
      title: [railName(rail), rail.rate === null ? 'not tested' : byteRate(rail.rate), rail.neighbor].filter(Boolean).join(', '),
    }, rail.rate === null ? icon('down') : slow.has(railName(rail)) && icon('critical'), named && `${railName(rail)} · ${byteRate(rail.rate)}`))),
    el('ul.legend.heats', [`over ${third(1)} of the typical`, `over ${third(2)}`, `over ${third(3)}`, 'slow'].map((label, step) =>
      el('li', el(`span.heat-${step}`), label)))));
}

/** @param {LinkTest} test */
function pairMap(test) {
  const nodes = test.nodes.toSorted(byName);
  const ways = Map.groupBy(test.pairs.flatMap(({from, to, bytes_per_second, reverse_bytes_per_second}) =>
    [{way: `${from} ${to}`, rate: bytes_per_second}, {way: `${to} ${from}`, rate: reverse_bytes_per_second}]), ({way}) => way);
  const cell = (/** @type {string} */ from, /** @type {string} */ to) => {
    const rates = ways.get(`${from} ${to}`)?.map(({rate}) => rate);
    if (!rates) return el('span');
    const rate = rates.includes(null) ? null : Math.min(...rates.map(Number));
    return el(`span.cell.${heat(test, rate)}`, {title: `${from} → ${to}`}, rate === null ? 'Failed' : byteRate(rate));
  };
  return card({title: 'Pairs', note: 'from the row to the column; the worst figure of each'}, el('div.scroll.padded',
    el('div.matrix', {style: {gridTemplateColumns: `auto repeat(${nodes.length}, minmax(76px, 120px))`}},
      el('span'), nodes.map((to) => el('strong', to)), nodes.map((from) => [el('strong', from), nodes.map((to) => cell(from, to))]))));
}

/**
 * @param {LinkTest} test
 * @param {Record<string, string>} query
 */
function suspects({slow, untested}, query) {
  const [shown, more] = firstOf([
    ...slow.map(({node, unit, summary}) => [nodeLink(node), unit, badge('critical', 'Slow'), summary]),
    ...untested.map(({node, unit, error}) => [nodeLink(node), unit, badge('down', 'Not tested'), error.detail]),
  ], query);
  return shown.length > 0 && card('To look at', table(['Node', 'Unit', 'Outcome', 'Why'], shown), more);
}

/**
 * @param {LinkTest} test
 * @param {Record<string, string>} query
 */
const results = (test, query) => [
  problemNotice(action.error),
  el('section.card.hero', padded(el('div.row.spread', el('strong', test.summary), el('span.row', test.simulated && simulatedTag(), stateBadge(test))),
    test.state === 'running' && meter('Rounds', test.rounds_done / (test.rounds || 1)))),
  test.transport && test.transport !== 'psm2/hfi' && notice('info', 'Not Omni-Path.', `These figures are of ${test.transport}.`),
  el('div.stats', stat('Typical bandwidth', byteRate(test.typical.bytes_per_second)), stat('Typical latency', measure(test.typical.latency_us, 'µs')),
    stat('Rounds', `${test.rounds_done} of ${test.rounds}`, plural(test.pairs_done, 'pair')), stat('Started', when(test.started_at))),
  suspects(test, query),
  railMap(test),
  test.nodes.length <= FEW && pairMap(test),
];

/**
 * @param {string} id
 * @param {Record<string, string>} query
 * @returns {Page}
 */
function testView(id, query) {
  const test = read('This link test', '/v1/link-tests/{id}', {params: {id}, query: {limit: 4 * FEW * FEW}, every: 5, on: ['link_test']});
  const cancel = test.data?.state === 'running' && mayAdminister() &&
    offer('Cancel it', {method: 'DELETE', url: urlOf('/v1/link-tests/{id}', {params: {id}})});
  return {
    title: 'Link test',
    subtitle: el('a', {href: linkTo('links')}, 'All link tests'),
    actions: cancel && button('Cancel', {icon: 'close', busy: action.busy, onClick: withToken(() => action.run(cancel))}),
    body: loaded(test, (data) => results(data, query)),
  };
}

function startCard() {
  const nodes = draft.nodes.trim() || [selfName(), ...peerNames()].join();
  const call = offer('Start a link test', {method: 'POST', url: '/v1/link-tests', body: {nodes, all_pairs: draft.allPairs || undefined}});
  const start = async () => {
    const test = /** @type {LinkTest | undefined} */ (await action.run(call));
    if (test) go(linkTo(`links/${test.id}`));
  };
  return el('form.card', submits(withToken(start)), padded(
    !mayAdminister() && notice('info', 'A link test needs the write token.'),
    el('div.ask', field('Nodes, as a hostlist', el('input.code', {...bind(draft, 'nodes'), placeholder: 'All of them'})),
      button('Start the test', {type: 'submit', class: 'primary', busy: action.busy, disabled: !mayAdminister()})),
    el('div.row', el('label.check', el('input', {...bind(draft, 'allPairs'), type: 'checkbox'}), 'Every pair'), muted('A test fills the links while it runs.')),
    problemNotice(action.error)));
}

/**
 * @param {Record<string, string>} query
 * @param {string} item
 * @returns {Page}
 */
export function linksView(query, item) {
  if (item) return testView(item, query);
  const list = read('The link tests', '/v1/link-tests', {every: 5, on: ['link_test']});
  return {
    title: 'Link tests',
    subtitle: 'Which links are slower than the others',
    body: [startCard(), card({title: 'Tests', note: `since ${selfName()} started`}, loaded(list, ({link_tests}) => link_tests.length
      ? table(['Outcome', 'State', '>Started'], link_tests.map((test) =>
        [el('a', {href: linkTo(`links/${test.id}`)}, test.summary), stateBadge(test), when(test.started_at)]))
      : empty('links', 'No link test yet')))],
  };
}
