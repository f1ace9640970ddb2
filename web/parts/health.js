// A node's condition and its findings, as the cluster and node views show them.
import {el} from '../lib/dom.js';
import {count, words} from '../lib/format.js';
import {linkTo} from '../lib/place.js';
import {icon} from './icons.js';
import {badge, muted, notice, tag} from './widgets.js';

/** Worst first. */
export const CONDITIONS = /** @type {const} */ ({
  critical: {tone: 'critical', label: 'Critical'},
  unreachable: {tone: 'down', label: 'Unreachable'},
  warning: {tone: 'warning', label: 'Warning'},
  unknown: {tone: 'idle', label: 'No answer yet'},
  ok: {tone: 'ok', label: 'Healthy'},
});

/** @param {keyof typeof CONDITIONS} condition */
export const conditionBadge = (condition) => badge(CONDITIONS[condition].tone, CONDITIONS[condition].label);

/** @param {{unit: string | null, port: number | null}} finding */
export const where = ({unit, port}) => port === null ? unit : `${unit} port ${port}`;

/** @param {Schema<'Finding'>} finding */
export const findingLine = ({severity, summary}) =>
  el(`li.finding.${severity}`, {title: words(severity)}, icon(severity), el('span', summary));

/** The part of the node view that shows what a route gives, by the route's last word. */
const CARDS = new Map(Object.entries({
  'contexts': 'Context holders', 'cca': 'Congestion control', 'link-events': 'Link events', 'units': 'Units',
  'transports': 'Transports', 'endpoints': 'Lanes', 'health': 'Findings', 'doctor': 'Doctor', 'transfers': 'Transfers',
}));

/** @typedef {{node: string, unit?: string | null, port?: number | null}} Subject */

/**
 * A remedy, in which each route that it names is a link to the view of that.
 * @param {string} text
 * @param {Subject} subject
 */
export function remedy(text, {node, unit, port}) {
  const pieces = text.split(/((?:GET )?\/v1\/[\w{}/-]+)/).map((piece, index) => {
    const last = piece.split('/').at(-1) ?? '';
    if (index % 2 === 0 || !CARDS.has(last)) return piece;
    const socket = unit && `${unit}/${port ?? 1}`;
    const href = last === 'transfers' ? linkTo(last) : last === 'doctor' ? linkTo(last, {node})
      : last === 'cca' ? linkTo('paths', {node, unit: socket, cca: 1}) : linkTo(`nodes/${node}`, {port: socket, card: CARDS.get(last)});
    return el('a', {href}, CARDS.get(last));
  });
  return el('p.remedy', el('strong', 'What to do: '), pieces);
}

/** @param {Schema<'SwitchFinding'>[]} findings */
export const switchNotices = (findings) => findings.map((finding) => notice(finding.severity, `${finding.summary}.`, finding.remedy));

/** Numbers that name a thing are not grouped in thousands. */
const IDENTIFIER = /(^|_)(lid|pid|uid|port|job)$/;

/** @param {object} figures */
export const evidence = (figures) => el('p.evidence', Object.entries(figures).map(([name, value]) =>
  el('span', muted(name.replaceAll('_', ' ')), ' ',
    typeof value === 'number' && !IDENTIFIER.test(name) ? count(value) : JSON.stringify(value).replaceAll('"', ''))));

/**
 * @param {string} node
 * @param {Schema<'Finding'>} finding
 */
export const findingInFull = (node, finding) => el(`li.verdict.${finding.severity}`, icon(finding.severity), el('div',
  el('div.row', el('strong', words(finding.code)), tag(words(finding.severity)), muted(where(finding))),
  el('p', finding.summary),
  evidence(finding.evidence),
  remedy(finding.remedy, {...finding, node})));
