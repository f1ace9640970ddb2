// A node's condition and its findings, as the cluster and node views show them.
import {el} from '../lib/dom.js';
import {count, words} from '../lib/format.js';
import {icon} from './icons.js';
import {badge, muted, tag} from './widgets.js';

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

/** @param {Schema<'Finding'>} finding */
const where = ({unit, port}) => port === null ? unit : `${unit} port ${port}`;

/** @param {Schema<'Finding'>} finding */
export const findingLine = ({severity, summary}) =>
  el(`li.finding.${severity}`, {title: words(severity)}, icon(severity), el('span', summary));

/** @param {Schema<'Finding'>} finding */
export const findingInFull = (finding) => el(`li.verdict.${finding.severity}`, icon(finding.severity), el('div',
  el('div.row', el('strong', words(finding.code)), tag(words(finding.severity)), muted(where(finding))),
  el('p', finding.summary),
  el('p.evidence', Object.entries(finding.evidence).map(([name, value]) =>
    el('span', muted(name.replaceAll('_', ' ')), ' ', typeof value === 'number' ? count(value) : JSON.stringify(value).replaceAll('"', '')))),
  el('p.remedy', el('strong', 'What to do: '), finding.remedy)));
