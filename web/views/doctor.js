// The doctor's checks of a node's set-up, and of its way to a peer.
import {el, submits} from '../lib/dom.js';
import {clock, plural, words} from '../lib/format.js';
import {ask, invalidate, read} from '../lib/store.js';
import {isSilence, nodeList, pulseOf, selfName, via} from '../parts/gateway.js';
import {remedy} from '../parts/health.js';
import {icon} from '../parts/icons.js';
import {loaded} from '../parts/loaded.js';
import {badge, button, card, field, notice, padded, simulatedTag, tag} from '../parts/widgets.js';

/** @type {Record<Schema<'DoctorCheck'>['status'], Tone>} Worst first. */
const TONES = {failed: 'critical', warning: 'warning', ok: 'ok', skipped: 'down'};
const LABELS = {failed: 'Failed', warning: 'Warning', ok: 'Passed', skipped: 'Skipped'};
const STATUSES = /** @type {(keyof typeof TONES)[]} */ (Object.keys(TONES));

/** @type {{peer?: string, trouble?: string}} */
let watched = {};

/**
 * @param {Schema<'DoctorCheck'>} check
 * @param {string} node that its remedy is about
 */
const checkItem = ({name, status, detail, fix}, node) => el(`li.verdict.${TONES[status]}`, icon(TONES[status]), el('div',
  el('div.row', el('strong', words(name)), status !== 'ok' && tag(LABELS[status])),
  el(fix ? 'p' : 'p.muted', detail),
  fix && remedy(fix, {node})));

/**
 * @param {Schema<'Doctor'>} doctor
 * @param {number} at when the checks ran
 */
function report({node, peer, simulated, checks}, at) {
  const groups = STATUSES.map((status) => ({status, found: checks.filter((check) => check.status === status)})).filter(({found}) => found.length);
  return card({
    title: peer ? `${node}, and its way to ${peer}` : node,
    note: `${plural(checks.length, 'check')}, run at ${clock(at)} and not since`,
    tools: [groups.map(({status, found}) => badge(TONES[status], `${LABELS[status]}: ${found.length}`)), simulated && simulatedTag()],
  }, el('ul', groups.flatMap(({found}) => found.map((check) => checkItem(check, peer && /its GET|on the peer/.test(check.fix ?? '') ? peer : node)))));
}

/**
 * The checks move data, so they run only when asked for, and again when a node stops or starts to answer.
 * @param {string} node
 * @param {string} [peer]
 * @returns {{busy?: boolean, body: Markup}}
 */
function examination(node, peer) {
  if (via(node) && isSilence(pulseOf(node).error)) {
    const {busy, body} = examination(selfName(), node);
    return {busy, body: [notice('down', `${node} does not answer,`, `so these are the checks of the way to it from ${selfName()}.`), body]};
  }
  const pulse = peer ? pulseOf(peer) : {};
  const doctor = read('The checks', '/v1/doctor', {node: via(node), query: {peer}});
  if (pulse.data || pulse.error) {
    const now = {peer, trouble: pulse.error?.code};
    if (watched.peer === peer && watched.trouble !== now.trouble) invalidate();
    watched = now;
  }
  return {busy: doctor.loading, body: el('div.content', {class: doctor.loading && doctor.data && 'outdated'}, loaded(doctor, (data) => report(data, doctor.at ?? 0)))};
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function doctorView({node, peer}) {
  const {busy, body} = examination(node || selfName(), peer);
  return {
    title: 'Doctor',
    subtitle: 'Whether a node is set up well, and why it cannot reach another',
    body: [
      el('form.card', {key: location.hash, ...submits(ask)}, padded(el('div.fields',
        field('Node', el('input', {name: 'node', list: 'nodes', defaultValue: node, placeholder: selfName(), autocomplete: 'off'})),
        field('Its way to the peer', el('input', {name: 'peer', list: 'nodes', defaultValue: peer, placeholder: 'None', autocomplete: 'off'})),
        button('Run the checks', {type: 'submit', class: 'primary', icon: 'doctor', busy}))), nodeList()),
      body,
    ],
  };
}
