// The path group from one node to another, its congestion control, and a probe of it.
import {el, submits} from '../lib/dom.js';
import {byteRate, bytes, duration, measure, percent, plural, UNKNOWN, visible, words} from '../lib/format.js';
import {linkWith} from '../lib/place.js';
import {Action, ask, offer, read} from '../lib/store.js';
import {lineChart} from '../parts/chart.js';
import {withToken} from '../parts/dialogs.js';
import {mayAdminister, nodeList, peerNames, pulseOf, selfName, via} from '../parts/gateway.js';
import {icon} from '../parts/icons.js';
import {loaded} from '../parts/loaded.js';
import {button, card, empty, facts, field, mono, muted, notice, padded, problemNotice, simulatedTag, table, tag, when}
  from '../parts/widgets.js';

/** @typedef {Schema<'PathGroup'>} Group */

const SUGGESTIONS = 8;

/** @type {Map<string, {action: Action, results: Partial<Record<string, Schema<'Probe'>>>}>} By peer. */
const probes = new Map();

/**
 * @param {Schema<'Path'>} path
 * @param {boolean} first whether the first data message takes it
 */
const wire = (path, first) => el(`li.wire.${path.priority}`,
  el('span.lid', muted('LID '), path.slid),
  el('div',
    el('span', el('strong', words(path.priority)), first && ' (first)'),
    el('div.line'),
    muted(`SL ${path.sl} · VL ${path.vl ?? UNKNOWN} · MTU ${bytes(path.mtu)}`)),
  el('span.lid', muted('LID '), path.dlid));

/**
 * @param {string} node
 * @param {Group} group
 */
function drawing(node, {unit, port, destination, paths, start_path}) {
  const name = destination.node ?? destination.description ?? `LID ${destination.lid}`;
  return el('div.path-group', {'role': 'group', 'aria-label': 'Path group'},
    el('div.end', icon('nodes'), el('strong', node), muted(`${unit}/${port}`)),
    el('ol', paths.map((path, index) => wire(path, index === start_path && paths.length > 1))),
    el('div.end', icon('nodes'), el('strong', visible(name)), muted(destination.guid)));
}

/**
 * @param {string} node
 * @param {Group} group
 */
function groupCard(node, group) {
  const {paths, errchk_timeout: timeout} = group;
  const origin = group.source === 'sa' ? `From the subnet administrator, ${duration(group.age_seconds)} ago` : 'Derived, as PSM2 does';
  return card({title: 'Path group', note: plural(paths.length, 'path'), tools: [tag(origin), group.simulated && simulatedTag()]},
    group.stale && notice('warning', 'Stale.', 'The subnet administrator that gave these paths does not answer now.'),
    group.warnings.map((warning) => notice('warning', 'Note:', warning)),
    padded(drawing(node, group)),
    padded(facts([
      ['Selection', group.selection], ['Dispersive routing', group.dispersive ? 'yes' : 'no'], ['Partition key', mono(paths[0]?.pkey)],
      ['Virtual fabric', group.virtual_fabric], ['Service id', mono(group.service_id)],
      ['Resend time-out', timeout && `${timeout.min_ms} to ${timeout.max_ms} ms`],
    ])),
    table(['Path', '>SL', '>SC', '>VL', '>Static IPD', '>CCA index', '>Active IPD', '>Divisor', '>Share of the rate'], paths.map((path) =>
      [`${path.slid} → ${path.dlid}`, path.sl, path.sc, path.vl, path.static_ipd, path.cca_index, path.active_ipd, path.cca_divisor, percent(path.rate_share)])));
}

/**
 * @param {number[]} numbers rising
 * @returns {string} such as "0–3, 8"
 */
const runs = (numbers) => numbers.map((number, index) => {
  const follows = numbers[index - 1] === number - 1;
  return follows ? numbers[index + 1] === number + 1 ? '' : `–${number}` : `${index ? ', ' : ''}${number}`;
}).join('');

/** @param {Schema<'Cca'>} cca */
function curve({table: entries, builtin_table, service_levels, reason}) {
  const longest = entries.length > builtin_table.length ? entries : builtin_table;
  const tables = Object.entries({'The fabric manager’s table': entries, 'libpsm2’s built-in table': builtin_table}).filter(([, {length}]) => length);
  const starts = Map.groupBy(service_levels.filter(({controlled, min_index}) => controlled && entries[min_index]), ({min_index}) => min_index);
  return padded(el('p.muted', reason), lineChart({
    title: 'Share of the link’s rate, by table index', top: 1, span: [0, Math.max(longest.length - 1, 1)],
    xs: longest.map(({index}) => index), formatX: (index) => String(Math.round(index)), formatY: percent,
    describe: (index) => `Index ${index}` + (entries[index] ? `: IPD ${entries[index].ipd}, divisor ${entries[index].divisor}` : ''),
    series: tables.map(([name, own]) => ({name, values: longest.map(({index}) => own[index]?.rate_share ?? null)})),
    marks: [...starts].map(([x, levels]) => ({x, y: entries[x].rate_share, label: `SL ${runs(levels.map(({sl}) => sl))}`})),
  }), starts.size > 0 && el('p.muted', 'Each SL starts at its dot: ', [...starts].sort(([a], [b]) => a - b).map(([index, levels]) =>
    `SL ${runs(levels.map(({sl}) => sl))} at index ${index} (${percent(entries[index].rate_share)})`).join('; '), '.'));
}

/**
 * @param {string} node
 * @param {Pick<Group, 'unit' | 'port' | 'cca_mode'>} group
 */
function ccaCard(node, {unit, port, cca_mode}) {
  return card({title: 'Congestion control', note: `${unit}/${port}`, tools: cca_mode && tag(`Mode: ${cca_mode}`)}, cca_mode
    ? loaded(read('The CCA table', '/v1/units/{name}/ports/{n}/cca', {node: via(node), params: {name: unit, n: port}, every: 30, on: ['link']}), curve)
    : empty('paths', 'This port has no CCA table', 'Only hfi1 units have one.'));
}

/**
 * Whether a probe failed for an end that was away, drained or held by a job, and both have since been seen free.
 * @param {import('../lib/api.js').Problem} problem
 * @param {string} peer
 */
const isMended = ({code, at: failedAt}, peer) => (code === 'peer_unreachable' || code === 'draining') &&
  [selfName(), peer].map(pulseOf).every(({data, at = 0}) => at > failedAt && !(code === 'draining' && (data?.drained || data?.holds?.length)));

/**
 * @param {string} peer
 * @param {Group} [group] which has the gateway's last probes
 */
function probeCard(peer, group) {
  const {action, results} = probes.get(peer) ?? {action: new Action(), results: {}};
  probes.set(peer, {action, results});
  const earlier = group?.measured;
  if (action.error && isMended(action.error, peer)) action.error = undefined;
  const calls = ['latency', 'bandwidth'].map((kind) => offer(`Probe the ${kind}`, {method: 'POST', url: '/v1/probes', body: {peer, kind}}));
  const run = async () => {
    for (const call of calls) {
      const result = /** @type {Schema<'Probe'> | undefined} */ (await action.run(call));
      if (!result) return;
      results[result.kind] = result;
    }
  };
  const latency = results.latency ?? earlier?.latency;
  const bandwidth = results.bandwidth ?? earlier?.bandwidth;
  /** @type {(label: string, value: string, from: typeof latency) => Markup} */
  const figure = (label, value, from) => el('div.stat.flat', el('span.label', label), el('span.value', value),
    muted(from ? [`over ${from.transport}, `, when(from.measured_at)] : group ? 'Not measured' : 'Earlier probes are not known without the paths'));
  return card({title: 'Measured', note: `${selfName()} → ${peer}`,
    tools: button('Probe', {class: 'primary', icon: 'doctor', busy: action.busy, disabled: !mayAdminister(), onClick: withToken(run)})},
  !mayAdminister() && notice('info', 'A probe needs the write token.'),
  problemNotice(action.error),
  el('div.stats', figure('Latency', measure(latency?.latency_us, 'µs'), latency), figure('Bandwidth', byteRate(bandwidth?.bytes_per_second), bandwidth)),
  [latency, bandwidth].some((result) => result && result.transport !== 'psm2/hfi') &&
    notice('info', 'Not the paths below.', 'The probe’s lane did not use psm2/hfi, so these figures are of the transport that they name.'));
}

/** @param {Group} group */
const isNobodys = ({source, destination: {node, description, guid, gid}}) => source === 'derived' && !(node || description || guid || gid);

/**
 * @param {string} node
 * @param {Record<string, string>} query
 */
function answer(node, {dest, unit: socket = '', anyway}) {
  const [unit, port] = socket.split('/');
  const resource = read('The path group', '/v1/paths', {node: via(node), query: {dest, unit, port}, every: 5, on: ['link', 'subnet', 'peer']});
  // A peer can be probed even where there is no path to draw, as on a node with no adapter.
  const peer = peerNames().find((name) => name === (resource.data?.destination.node ?? dest));
  return [
    via(node) ? el('p.muted', `A probe runs from the gateway that you ask: open ${node}’s dashboard to probe this path.`)
      : peer && probeCard(peer, resource.data),
    loaded(resource, (group) => isNobodys(group) && !anyway
      ? el('div.card', empty('search', `No known port has LID ${group.destination.lid}`, 'No peer has it, and no subnet administrator has named it.',
        button('Show what PSM2 would derive', {href: linkWith({anyway: 1})})))
      : [groupCard(node, group), ccaCard(node, group)]),
  ];
}

/**
 * A port's congestion control without a destination, for the links in remedies.
 * @param {string} node
 * @param {string} socket such as "hfi1_0/1"
 */
function portCca(node, socket) {
  const [name, number] = socket.split('/');
  return loaded(read('The unit', '/v1/units/{name}', {node: via(node), params: {name}, every: 30}), ({ports}) =>
    ports.filter((port) => String(port.number) === number).map((port) => ccaCard(node, {unit: name, port: port.number, cca_mode: port.cca_mode})));
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function pathsView(query) {
  const node = query.node || selfName();
  const others = [...peerNames(), selfName()].filter((name) => name !== node).slice(0, SUGGESTIONS);
  if (!query.dest) offer('A path group', {url: `/v1/paths?dest=${others[0] ?? 'NODE'}`});
  return {
    title: 'Paths',
    subtitle: 'How traffic gets from one node to another, and how it is throttled',
    body: [
      el('form.card', {key: location.hash, ...submits(ask)}, padded(el('div.fields',
        field('From', el('input', {name: 'node', list: 'nodes', defaultValue: query.node, placeholder: selfName(), autocomplete: 'off'})),
        field('Unit', el('input', {name: 'unit', defaultValue: query.unit, placeholder: 'The first active one'})),
        field('To', el('input', {name: 'dest', list: 'nodes', defaultValue: query.dest, placeholder: 'Name, LID, GID or GUID', required: true, autocomplete: 'off'})),
        button('Show paths', {type: 'submit', class: !query.dest && 'primary'}))), nodeList()),
      !query.dest && query.cca && query.unit && portCca(node, query.unit),
      query.dest ? answer(node, query) : el('div.card', empty('paths', 'Pick a destination', 'You will see each path that PSM2 uses to it, with its SL, VL and MTU.',
        el('div.row', others.map((dest) => button(dest, {icon: 'arrow', href: linkWith({dest})}))))),
    ],
  };
}
