// One unit of a node: what it is, its counters, and who holds its contexts.
import {session} from '../lib/api.js';
import {count, measure, perSecond, visible} from '../lib/format.js';
import {read} from '../lib/store.js';
import {openDialog, signInPrompt} from '../parts/dialogs.js';
import {caller, via} from '../parts/gateway.js';
import {loaded} from '../parts/loaded.js';
import {button, card, empty, facts, mono, notice, padded, table} from '../parts/widgets.js';

/** @typedef {{key: string, unit: Schema<'Unit'>, port?: Schema<'Port'>}} Socket a port, or a unit that has none */

/**
 * @param {Schema<'Unit'>[]} units
 * @returns {Socket[]}
 */
export const portsOf = (units) => units.flatMap((unit) =>
  unit.ports.length ? unit.ports.map((port) => ({key: `${unit.name}/${port.number}`, unit, port})) : [{key: unit.name, unit}]);

/** @param {Schema<'UnitPci'>} pci */
function pcie({speed_gts, width, max_speed_gts, max_width}) {
  if (speed_gts === null) return null;
  const full = max_speed_gts === null || (speed_gts === max_speed_gts && width === max_width);
  return `${speed_gts} GT/s ×${width}${full ? '' : `, of ${max_speed_gts} ×${max_width}`}`;
}

/** @param {Socket} socket */
function openCounters({key, unit, port}) {
  const rates = {...unit.counter_rates, ...port?.counter_rates};
  const counters = Object.entries({...port?.counters, ...port?.counters_ext, ...port?.hw_counters, ...unit.hw_counters});
  const taken = new Date(unit.sampled_at ?? 0).toLocaleTimeString('en-GB');
  openDialog(`Counters of ${key} at ${taken}`, () =>
    table(['Counter', '>Value', '>Rate'], counters.map(([name, value]) => [mono(name), count(value), perSecond(rates[name])])));
}

/** @param {Socket} socket */
export function unitCard(socket) {
  const {key, unit, port} = socket;
  return card({title: key, note: unit.driver, tools: button('Counters', {onClick: () => openCounters(socket)})},
    unit.unused_reason && notice('info', 'Not used for psm2/hfi lanes:', unit.unused_reason),
    unit.last_read_error && notice('warning', 'A read failed:', unit.last_read_error),
    padded(facts([
      ['Board', unit.board_id], ['Firmware', unit.firmware], ['GUID', mono(unit.guid)],
      ['Temperature', measure(unit.temperature.celsius, '°C')], ['PCI address', mono(unit.pci.address)], ['PCIe', pcie(unit.pci)],
      ['NUMA node', unit.numa_node], ['LMC', port?.lmc], ['Subnet manager’s LID', port?.sm_lid],
      ['Partition keys', mono(port?.pkeys.join(' ') || null)], ['GID', mono(port?.gids[0])], ['Congestion control', port?.cca_mode],
      ['Cabled to', port?.neighbor && `${visible(port.neighbor.description)} port ${port.neighbor.port}`],
    ])));
}

/** @param {Schema<'UnitHolders'>} reply */
function holderList({visibility, reason, holders, device_node}) {
  const complete = visibility === 'complete';
  return [
    !complete && notice('warning', 'This list is incomplete:', reason),
    holders.length > 0 && table(['Command', 'User', '>Process', '>Slurm job', '>Contexts'], holders.map(({command, user, uid, pid, slurm_job, descriptors}) =>
      [mono(command && visible(command)), user ?? uid, pid, slurm_job, descriptors])),
    !holders.length && empty('search', complete ? `No process has ${device_node ?? 'the device'} open` : 'None that the gateway can see'),
  ];
}

/**
 * @param {string} node
 * @param {Schema<'Unit'>} unit
 */
export function holdersCard(node, {name}) {
  if (caller().access === 'user') return card('Context holders', empty('lock', 'Only administrators see who holds the contexts'));
  // Each fetch searches all of /proc, so it is a rare one.
  return card({title: 'Context holders', note: name}, session.token
    ? loaded(read('Who holds its contexts', '/v1/units/{name}/contexts', {node: via(node), params: {name}, every: 10, on: ['endpoint']}), holderList)
    : signInPrompt('see who holds the contexts'));
}
