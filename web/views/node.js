// One node, which may be any of the cluster: findings, units, lanes and link events.
import {el} from '../lib/dom.js';
import {bytes, byteRate, clock, count, duration, measure, UNKNOWN, words} from '../lib/format.js';
import {go, linkTo, linkWith} from '../lib/place.js';
import {read} from '../lib/store.js';
import {isSilence, nodePicker, selfName, via} from '../parts/gateway.js';
import {conditionBadge, findingInFull} from '../parts/health.js';
import {icon} from '../parts/icons.js';
import {loaded} from '../parts/loaded.js';
import {badge, button, card, empty, meter, mono, muted, nodeLink, notice, simulatedTag, stat, table, tag, when} from '../parts/widgets.js';
import {chartsCard, pollSeconds} from './node-charts.js';
import {holdersCard, portsOf, unitCard} from './node-unit.js';

/** @typedef {import('./node-unit.js').Socket} Socket */

/** @type {Record<Schema<'LinkEvent'>['change'], Tone>} */
const CHANGE_TONES = {up: 'ok', down: 'critical', bounce: 'warning', changed: 'info', unit_added: 'info', unit_removed: 'critical'};
/** @type {Record<Schema<'Endpoint'>['state'], Tone>} */
const LANE_TONES = {opening: 'busy', connected: 'ok', closing: 'idle', closed: 'down'};

/** @param {Reply<'/v1/node'>} gateway */
const totals = ({units, endpoints, names, name_server}) => el('div.stats',
  stat('Active units', `${units.active} of ${units.total}`),
  stat('Free contexts', units.contexts.total ? `${count(units.contexts.free)} of ${units.contexts.total}` : UNKNOWN,
    units.active < units.total && (units.active ? 'on the active units' : 'No unit is active')),
  stat('Open lanes', `${endpoints.open} of ${endpoints.max}`, endpoints.waiting > 0 && `${endpoints.waiting} waiting`),
  stat('Names', count(names), name_server.error && `Name server: ${words(name_server.state).toLowerCase()}`));

/** @param {Schema<'Contexts'>} contexts */
function contextUse({total, free}) {
  if (!total || free === null) return null;
  return el('div.progress', meter('Contexts in use', 1 - free / total, free ? 'busy' : 'critical'), muted(`${total - free} of ${total} in use`));
}

/**
 * @param {Socket[]} sockets
 * @param {Socket} chosen
 */
const unitTable = (sockets, chosen) => table(['Unit and port', 'Link', '>LID', '>Rate', '>Sending', '>Receiving', 'Contexts'],
  sockets.map(({key, unit, port}) => [
    el('div.row', el('a.strong', {href: linkWith({port: key})}, key), sockets.length > 1 && key === chosen.key && tag('Shown below'),
      unit.stale && badge('warning', `Stale: ${duration(unit.age_seconds)}`)),
    port && el('div.row', badge(port.active ? 'ok' : 'critical', words(port.state?.toLowerCase() ?? 'unknown')),
      muted(port.physical_state), port.congested && badge('warning', 'Congested')),
    port?.lid, measure(port?.rate_gbps, 'Gb/s'), byteRate(port?.rates.transmit_bytes_per_second),
    byteRate(port?.rates.receive_bytes_per_second), contextUse(unit.contexts),
  ]), sockets.map(({key}) => key));

/** @param {string} name */
function lanesCard(name) {
  const lanes = read('Its lanes', '/v1/endpoints', {node: via(name), every: 2, on: ['endpoint']});
  return card('Lanes', loaded(lanes, ({endpoints}) => endpoints.length
    ? table(['Peer', 'State', 'Transport', 'Address', '>Unit', 'Cores', '>Worker', '>Sent', '>Received'], endpoints.map((lane) => [
      nodeLink(lane.peer), badge(LANE_TONES[lane.state], words(lane.state)),
      [lane.transport, lane.fallback && el('p.muted', `Fell back: ${lane.fallback}`)], mono(lane.address), lane.unit,
      lane.cpus.join(', ') || null, lane.pid, bytes(lane.bytes_sent), bytes(lane.bytes_received),
    ]))
    : empty('transfers', 'No lane is open', 'One opens for a transfer or a probe and closes when idle, so the gateway holds no context now.')));
}

/** @param {string} name */
function transportsCard(name) {
  const list = read('Its transports', '/v1/transports', {node: via(name), every: 30});
  return card({title: 'Transports', note: 'in order of preference'}, loaded(list, ({transports}) => transports.length
    ? el('ul.compact', transports.map((item) => el(`li.verdict.${item.available ? 'ok' : 'down'}`, icon(item.available ? 'ok' : 'down'),
      el('div', el('div.row', el('strong', item.transport ?? item.name), tag(words(item.state))), el('p.muted', item.reason ?? item.library)))))
    : empty('down', 'None', 'This gateway serves telemetry and names only.')));
}

/** @param {string} name */
function timelineCard(name) {
  const list = read('Its link events', '/v1/link-events', {node: via(name), query: {limit: 100}, every: 3, on: ['link']});
  return card({title: 'Link events', note: 'newest first'}, loaded(list, ({link_events}) => link_events.length
    ? el('ol.timeline.compact', {tabindex: 0}, link_events.map(({change, unit, port, detail, time}) =>
      el(`li.verdict.${CHANGE_TONES[change]}`, icon(CHANGE_TONES[change]), el('div',
        el('div.row.spread', el('span', el('strong', words(change)), ' ', muted(port === null ? unit : `${unit}/${port}`)), muted(when(time))),
        el('p.muted', detail)))))
    : empty('ok', 'No link has changed', 'Each time that a link goes down, comes up or bounces, it is noted here.')));
}

/**
 * @param {string} name
 * @param {Record<string, string>} query
 * @param {Schema<'Finding'>[]} findings worst first
 */
function hardware(name, query, findings) {
  const list = read('Its units and ports', '/v1/units', {node: via(name), every: pollSeconds(name, query.range), on: ['link']});
  const sockets = portsOf(list.data?.units ?? []);
  const faulty = findings.flatMap(({unit, port}) =>
    sockets.filter((socket) => socket.unit.name === unit && (port === null || socket.port?.number === port)));
  const chosen = sockets.find(({key}) => key === query.port) ?? faulty[0] ?? sockets[0];
  return [
    card('Units', loaded(list, () => chosen ? unitTable(sockets, chosen)
      : empty('nodes', 'This node has no RDMA device', 'Transfers still work over shared memory and libfabric.'))),
    chosen && [
      chosen.port && chartsCard(name, chosen.unit, chosen.port, query.range),
      el('div.columns', unitCard(chosen), holdersCard(name, chosen.unit)),
    ],
  ];
}

/** @param {Schema<'Holds'>} holds */
const holdNotices = (holds) => holds.map(({owner, job, user, since}) => owner === 'job'
  ? notice('info', `Held by job ${job}${user ? ` of ${user}` : ''}.`, ['Only the transfers of a job on this node run here. It began ', when(since), '.'],
    button('Its report', {href: linkTo('report', {job})}))
  : notice('info', 'Drained.', 'Transfers through this node are paused, and it holds no context.'));

/**
 * @param {Record<string, string>} query
 * @param {string} item
 * @returns {Page}
 */
export function nodeView(query, item) {
  const name = item || selfName();
  const gateway = read('The node', '/v1/node', {node: via(name), every: 2, on: ['link', 'endpoint', 'drain', 'jobs', 'peer']});
  // The last figures of a node that is silent would be taken for its present ones.
  const silent = isSilence(gateway.error);
  const data = silent ? undefined : gateway.data;
  const checked = data && read('Its health', '/v1/health', {node: via(name), every: 2, on: ['link']});
  const health = checked?.error ? undefined : checked?.data;
  return {
    title: name,
    subtitle: silent ? [conditionBadge('unreachable'), gateway.at && `Last heard at ${clock(gateway.at)}`] : data && [
      health && conditionBadge(health.status), data.simulated && simulatedTag(),
      el('span', `Version ${data.version}, started `, when(data.started_at), via(name) && `, read through ${selfName()}`),
    ],
    actions: [
      nodePicker('Go to a node', (node) => go(linkTo(`nodes/${encodeURIComponent(node)}`))),
      button('Doctor', {icon: 'doctor', href: linkTo('doctor', data ? {node: via(name)} : {peer: via(name)})}),
    ],
    body: loaded({...gateway, data}, (node) => [
      // An earlier release has no `holds`.
      holdNotices(node.holds ?? (node.drained ? [{owner: 'administrator', job: null, user: null, since: null}] : [])),
      checked?.error && notice('warning', 'Its health is not known:', checked.error.message),
      health?.findings.length ? card('Findings', el('ul', health.findings.map((finding) => findingInFull(name, finding)))) : null,
      totals(node),
      hardware(name, query, health?.findings ?? []),
      lanesCard(name),
      el('div.columns', timelineCard(name), transportsCard(name)),
    ]),
  };
}
