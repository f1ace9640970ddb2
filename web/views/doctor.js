// The doctor's checks of a node's set-up, and of its way to a peer.
import {el, submits} from '../lib/dom.js';
import {plural, words} from '../lib/format.js';
import {go, linkTo} from '../lib/place.js';
import {read, reload} from '../lib/store.js';
import {nodeList, selfName, via} from '../parts/gateway.js';
import {icon} from '../parts/icons.js';
import {loaded} from '../parts/loaded.js';
import {badge, button, card, field, padded, simulatedTag, tag} from '../parts/widgets.js';

/** @type {Record<Schema<'DoctorCheck'>['status'], Tone>} Worst first. */
const TONES = {failed: 'critical', warning: 'warning', ok: 'ok', skipped: 'down'};
const LABELS = {failed: 'Failed', warning: 'Warning', ok: 'Passed', skipped: 'Skipped'};
const STATUSES = /** @type {(keyof typeof TONES)[]} */ (Object.keys(TONES));

/** @param {Schema<'DoctorCheck'>} check */
const checkItem = ({name, status, detail, fix}) => el(`li.verdict.${TONES[status]}`, icon(TONES[status]), el('div',
  el('div.row', el('strong', words(name)), status !== 'ok' && tag(LABELS[status])),
  el(fix ? 'p' : 'p.muted', detail),
  fix && el('p.remedy', el('strong', 'What to do: '), fix)));

/** @param {Schema<'Doctor'>} doctor */
function report({node, peer, simulated, checks}) {
  const groups = STATUSES.map((status) => ({status, found: checks.filter((check) => check.status === status)})).filter(({found}) => found.length);
  return card({
    title: peer ? `${node}, and its way to ${peer}` : node,
    note: plural(checks.length, 'check'),
    tools: [groups.map(({status, found}) => badge(TONES[status], `${LABELS[status]}: ${found.length}`)), simulated && simulatedTag()],
  }, el('ul', groups.flatMap(({found}) => found.map(checkItem))));
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function doctorView({node, peer}) {
  const doctor = read('The checks', '/v1/doctor', {node: via(node || selfName()), query: {peer}});
  const examine = (/** @type {Record<string, string>} */ fields) => linkTo('doctor', fields) === linkTo('doctor', {node, peer}) ? reload() : go(linkTo('doctor', fields));
  return {
    title: 'Doctor',
    subtitle: 'Whether a node is set up well, and why it cannot reach another',
    body: [
      el('form.card', {key: location.hash, ...submits(examine)}, padded(el('div.fields',
        field('Node', el('input', {name: 'node', list: 'nodes', defaultValue: node, placeholder: selfName(), autocomplete: 'off'})),
        field('Its way to the peer', el('input', {name: 'peer', list: 'nodes', defaultValue: peer, placeholder: 'None', autocomplete: 'off'})),
        button('Run the checks', {type: 'submit', class: 'primary', icon: 'doctor', busy: doctor.loading}))), nodeList()),
      loaded(doctor, report),
    ],
  };
}
