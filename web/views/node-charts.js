// A port's throughput, errors and congestion: live from its samples, or from the node's history.
import {el} from '../lib/dom.js';
import {byteRate, clock, perSecond} from '../lib/format.js';
import {read} from '../lib/store.js';
import {lineChart} from '../parts/chart.js';
import {via} from '../parts/gateway.js';
import {loaded} from '../parts/loaded.js';
import {card, choices, simulatedTag} from '../parts/widgets.js';

/** @typedef {keyof Schema<'PortRates'>} Rate */
/** @typedef {{time: number, rates: Partial<Schema<'PortRates'>>}} Sample */

const RANGES = {live: 'Live', hour: 'Hour', day: 'Day'};
const SECONDS = {live: 180, hour: 3600, day: 86400};
/** Live samples that are further apart than this are not joined. */
const LONGEST_GAP_SECONDS = 30;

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
  const settings = read('', '/v1/config', {node: via(node), query: {limit: 1000}}).data?.settings;
  return Math.min((Number(settings?.find(({name}) => name === 'sample_interval')?.value) || 1) / 4, 2);
}

/** The samples of one port that this page has seen. */
let seen = {port: '', samples: /** @type {Sample[]} */ ([])};

/**
 * @param {string} port
 * @param {Sample} sample
 */
function remember(port, sample) {
  const last = seen.samples.at(-1)?.time ?? 0;
  if (seen.port !== port || sample.time - last > LONGEST_GAP_SECONDS) seen = {port, samples: [sample]};
  else if (sample.time > last) seen.samples = [...seen.samples.filter(({time}) => time > sample.time - SECONDS.live), sample];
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
  remember(`${node} ${unit.name} ${port.number}`, {time: now, rates: port.rates});
  const history = read('The port’s history', '/v1/units/{name}/ports/{n}/history',
    {node: via(node), params: {name: unit.name, n: port.number}, query: {span: range === 'day' ? 'day' : 'hour'}, every: 15});

  return card({title: 'Traffic', note: `${unit.name}/${port.number}`, tools: [unit.simulated && simulatedTag(), choices('range', range, RANGES)]},
    loaded(history, (past) => {
      const recent = range === 'live' ? seen.samples : [];
      const samples = [...samplesOf(past).filter(({time}) => time >= span[0] && time < (recent[0]?.time ?? now)), ...recent];
      return el('div.charts', CHARTS.map(({title, format, lines}) => lineChart({
        title, span, xs: samples.map(({time}) => time), showsLast: true, formatY: format,
        formatX: (time) => clock(time * 1000).slice(0, range === 'live' ? 8 : 5),
        series: Object.entries(lines).map(([name, rate]) => ({name, values: samples.map(({rates}) => rates[rate] ?? null)})),
      })));
    }));
}
