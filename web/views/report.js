// Why a job was slow: its nodes on one time axis, with the causes marked.
import {session} from '../lib/api.js';
import {el, submits} from '../lib/dom.js';
import {byName, byteRate, count, perSecond, plural, words} from '../lib/format.js';
import {ask, offer, read} from '../lib/store.js';
import {stretches} from '../parts/chart.js';
import {signInPrompt} from '../parts/dialogs.js';
import {caller} from '../parts/gateway.js';
import {evidence, remedy, switchNotices, where} from '../parts/health.js';
import {icon} from '../parts/icons.js';
import {loaded} from '../parts/loaded.js';
import {button, card, choices, empty, field, firstOf, muted, nodeLink, notice, padded, simulatedTag} from '../parts/widgets.js';

/** @typedef {Schema<'Report'>} JobReport */
/** @typedef {Schema<'Cause'> & {number: number}} Cause numbered from 1, the likeliest first */

/** @type {Record<string, {label: string, series: keyof NonNullable<Schema<'ReportSeries'>>, format: typeof byteRate}>} */
const FIGURES = {
  sent: {label: 'Sent', series: 'transmit_bytes_per_second', format: byteRate},
  received: {label: 'Received', series: 'receive_bytes_per_second', format: byteRate},
  errors: {label: 'Errors', series: 'errors_per_second', format: perSecond},
  waiting: {label: 'Waiting', series: 'wait_per_second', format: perSecond},
  becn: {label: 'BECN', series: 'becn_per_second', format: perSecond},
};
/** @type {Record<JobReport['verdict'], Tone>} */
const VERDICTS = {clean: 'ok', troubled: 'warning', incomplete: 'idle'};
const NODE_ORDER = ['troubled', 'silent', 'partial', 'clean'];

/** @param {string | number} time */
const moment = (time) => new Date(time).toLocaleString('en-GB', {dateStyle: 'short', timeStyle: 'medium'});

/**
 * @param {JobReport} report
 * @param {Cause[]} causes
 * @param {Record<string, string>} query
 */
function timeline(report, causes, query) {
  const figure = Object.hasOwn(FIGURES, query.figure) ? query.figure : 'sent';
  const {series, format} = FIGURES[figure];
  const [from, to] = [report.from, report.to].map(Date.parse);
  const across = (/** @type {number} */ time) => Math.min(Math.max(100 * (time - from) / (to - from), 0), 100);
  const top = report.nodes.flatMap((node) => node.series?.[series] ?? []).reduce((/** @type {number} */ most, value) => Math.max(most, value ?? 0), 0);
  const byNode = Map.groupBy(causes, ({node}) => node);
  const likeliest = (/** @type {string} */ node) => byNode.get(node)?.[0].number ?? 0;
  const [shown, more] = firstOf(report.nodes.toSorted((a, b) =>
    NODE_ORDER.indexOf(a.state) - NODE_ORDER.indexOf(b.state) || likeliest(a.node) - likeliest(b.node) || byName(a.node, b.node)), query);

  const track = (/** @type {Schema<'ReportNode'>} */ {node, series: own, reason}) => {
    const parts = stretches((own?.[series] ?? []).map((value, index) => value === null ? null
      : /** @type {const} */ ([across(from + (index + 0.5) * (report.step_seconds ?? 0) * 1000), 100 - 90 * value / (top || 1)])));
    return el('li', {key: node}, nodeLink(node), el('div.track',
      el('svg.series-0', {viewBox: '0 0 100 100', preserveAspectRatio: 'none'},
        el('path.area', {d: parts.map(({line, floor}) => line + floor).join('')}), el('path.line', {d: parts.map(({line}) => line).join('')})),
      byNode.get(node)?.map((cause) => {
        const [left, right] = [cause.from, cause.to].map((time) => across(Date.parse(time)));
        return el('div.span', {title: cause.summary, class: left > 60 && 'flipped', style: {left: `${left}%`, width: `${right - left}%`}},
          el('span', `${cause.number} ${words(cause.code)}`));
      })), reason && el('p.muted', reason));
  };
  const labels = Object.fromEntries(Object.entries(FIGURES).map(([name, {label}]) => [name, label]));
  return card({title: 'Nodes', note: `worst first, each from 0 to ${format(top)}`, tools: [report.simulated && simulatedTag(), choices('figure', figure, labels)]},
    el('ul.tracks', el('li', el('span'), el('div.x-axis', [from, to].map((time) => el('span', moment(time))))), shown.map(track)), more);
}

/** @param {Cause} cause */
const causeItem = (cause) => el('li.verdict.warning', icon('warning'), el('div',
  el('div.row', el('strong', `${cause.number} ${words(cause.code)}`), nodeLink(cause.node), muted(where(cause)),
    muted(`${moment(cause.from)} to ${moment(cause.to)}`)),
  el('p', cause.summary), evidence(cause.evidence), remedy(cause.remedy, cause)));

/**
 * @param {JobReport} report
 * @param {Record<string, string>} query
 */
function findings(report, query) {
  const causes = report.causes.map((cause, index) => ({...cause, number: index + 1}));
  const [shown, more] = firstOf(causes, query, 'causes');
  return [
    notice(VERDICTS[report.verdict], `${words(report.verdict)}:`, report.summary),
    report.silent.length > 0 && notice('down', `${plural(report.silent.length, 'node')} gave no data.`),
    switchNotices(report.switches),
    timeline(report, causes, query),
    causes.length > 0 && card({title: 'Causes', note: `${count(report.causes_total)}, the likeliest first`}, el('ol', shown.map(causeItem)), more),
  ];
}

/** @param {Record<string, string>} query */
function answer(query) {
  const {job, nodes, from, to} = query;
  if (!session.token) return el('div.card', signInPrompt('see a report'));
  if (caller().access === 'user') return el('div.card', empty('lock', 'Reports are for administrators'));
  if (job || nodes) {
    return loaded(read('The report', '/v1/report', {query: {job, nodes, from: from || (job ? null : '1h'), to}}), (report) => findings(report, query));
  }
  offer('A job’s report', {url: '/v1/report?job={job}'});
  return el('div.card', empty('report', 'Name a job, or some nodes', 'You will see what their links went through, and the likeliest causes first.'));
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function reportView(query) {
  /** @type {(label: string, name: string, placeholder: string) => Markup} */
  const box = (label, name, placeholder) => field(label, el('input', {name, defaultValue: query[name], placeholder, autocapitalize: 'off'}));
  return {
    title: query.job ? `Job ${query.job}` : 'Report',
    subtitle: 'Whether the fabric slowed a job, and where',
    body: [
      el('form.card', {key: location.hash, ...submits(ask)}, padded(el('div.fields',
        box('Slurm job', 'job', 'Its id'), box('Nodes', 'nodes', 'n[01-64]'), box('From', 'from', '1h, or a time'), box('To', 'to', 'Now'),
        button('Show the report', {type: 'submit', class: 'primary'})))),
      answer(query),
    ],
  };
}
