// A port's throughput, errors and congestion: live from its samples, or from the node's history.
import {el} from '../lib/dom.js';
import {byteRate, clock, perSecond} from '../lib/format.js';
import {read} from '../lib/store.js';
import {lineChart} from '../parts/chart.js';
import {settingOf, via} from '../parts/gateway.js';
import {loaded} from '../parts/loaded.js';
import {card, choices, simulatedTag} from '../parts/widgets.js';

/** @typedef {keyof Schema<'PortRates'>} Rate */
/** @typedef {{time: number, rates: Partial<Schema<'PortRates'>>}} Sample */

const RANGES = {live: 'Live', hour: 'Hour', day: 'Day'};
const SECONDS = {live: 180, hour: 3600, day: 86400};

/** @type {{title: string, format: typeof byteRate, lines: Record<string, Rate>}[]} */
const CHARTS = [
  {title: 'Throughput', format: byteRate, lines: {Sent: 'transmit_bytes_per_second', Received: 'receive_bytes_per_second'}},
  {title: 'Errors', format: perSecond, lines: {'All kinds': 'errors_per_second'}},
  {title: 'Congestion notices', format: perSecond, lines: {BECN: 'becn_per_second', FECN: 'fecn_per_second'}},
  {title: 'Waiting to send', format: perSecond, lines: {'Clock ticks': 'wait_per_second'}},
];

/**
 * How often to fetch a node's units. A rate is of one sample, so the live charts must see each.
 * @param {string} node
 * @param {string} [range]
 */
export function pollSeconds(node, range) {
  if (range === 'hour' || range === 'day') return 2;
  return Math.min((Number(settingOf(node, 'sample_interval')) || 1) / 4, 2);
}

/** The samples of one port that this page has seen. */
let seen = {port: '', samples: /** @type {Sample[]} */ ([])};

/**
 * @param {string} port
 * @param {Sample} sample
 */
function remember(port, sample) {
  if (seen.port !== port) seen = {port, samples: [sample]};
  else if (sample.time !== seen.samples.at(-1)?.time) seen.samples = [...seen.samples.filter(({time}) => time > sample.time - SECONDS.live), sample];
}

/**
 * @param {Schema<'PortHistory'>} history
 * @returns {Sample[]}
 */
const samplesOf = ({times, series}) => times.map((time, index) =>
  ({time, rates: Object.fromEntries(Object.entries(series).map(([name, values]) => [name, values[index]]))}));

/**
 * @param {string} node
 * @param {Schema<'Unit'>} unit
 * @param {Schema<'Port'>} port
 * @param {string} [wanted]
 */
export function chartsCard(node, unit, port, wanted) {
  const range = wanted === 'hour' || wanted === 'day' ? wanted : 'live';
  // The node's clock, not the browser's, ends the axis.
  const now = Date.parse(unit.sampled_at ?? '') / 1000 || Date.now() / 1000;
  const span = /** @type {[number, number]} */ ([now - SECONDS[range], now]);
  if (range === 'live') remember(`${node} ${unit.name} ${port.number}`, {time: now, rates: port.rates});
  const history = read('The port’s history', '/v1/units/{name}/ports/{n}/history',
    {node: via(node), params: {name: unit.name, n: port.number}, query: {span: range === 'day' ? 'day' : 'hour'}, every: 15, version: range});

  return card({title: 'Traffic', note: `${unit.name}/${port.number}`, tools: [unit.simulated && simulatedTag(), choices('range', range, RANGES)]},
    loaded(history, (past) => {
      const recent = range === 'live' ? seen.samples : [];
      // The history fills in the time in which this page did not watch: before it opened, or while it was hidden.
      const unseen = (/** @type {Sample} */ {time, rates}) => time < (recent[0]?.time ?? now) - past.step_seconds ||
        rates.errors_per_second !== null && !recent.some((sample) => sample.time > time && sample.time <= time + past.step_seconds);
      const samples = [...samplesOf(past).filter((point) => point.time >= span[0] && unseen(point)), ...recent].sort((a, b) => a.time - b.time);
      return el('div.charts', CHARTS.map(({title, format, lines}) => lineChart({
        title, span, xs: samples.map(({time}) => time), showsLast: true, formatY: format,
        formatX: (time) => clock(time * 1000).slice(0, range === 'live' ? 8 : 5),
        series: Object.entries(lines).map(([name, rate]) => ({name, values: samples.map(({rates}) => rates[rate] ?? null)})),
      })));
    }));
}
