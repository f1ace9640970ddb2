// Starting a transfer, by browsing exports or by typing its two ends.
import {bind, el, submits} from '../lib/dom.js';
import {go, linkTo} from '../lib/place.js';
import {Action, offer} from '../lib/store.js';
import {browserPane, locationOf} from '../parts/browser.js';
import {peerNames, selfName} from '../parts/gateway.js';
import {button, card, field, padded, problemNotice, select} from '../parts/widgets.js';

/** @typedef {import('../parts/browser.js').Folder} Folder */

const EXISTING = {
  replace: 'Replace them',
  update: 'Skip if size and time match',
  checksum: 'Skip if the content matches',
  keep: 'Keep them',
};

/** @param {Record<string, string>} query */
const freshForm = ({source = '', destination = ''}) => ({
  link: location.hash,
  source,
  destination,
  /** @type {{source?: Folder, destination?: Folder}} */
  folders: {},
  /** Whether the destination is the source's name in the folder shown, and follows both. */
  follows: false,
  existing: 'replace',
  megabytes: '',
  priority: '',
  exclude: '',
  dryRun: false,
  allowFallback: true,
  action: new Action(),
});

let form = freshForm({});

function follow() {
  const folder = form.folders.destination;
  if (!form.follows || !folder) return;
  const name = form.source.split(/[:/]/).filter(Boolean).slice(1).at(-1);
  form.destination = folder.steps.length ? locationOf(folder) + (name ? `/${name}` : '') : '';
}

/** @param {string} location */
function chooseSource(location) {
  form.source = location;
  follow();
}

function sourceCard() {
  return card('From', browserPane({
    label: 'Source', folder: form.folders.source ?? {node: selfName(), steps: []}, chosen: form.source, writing: false,
    choose: chooseSource,
    open(folder) {
      form.folders.source = folder;
      chooseSource(folder.steps.length ? locationOf(folder) : '');
    },
  }), padded(field('Source', el('input.code', {...bind(form, 'source'), required: true, placeholder: 'node:export/path', onChange: follow}),
    'Pick a file, or open a folder to copy all of it.')));
}

function destinationCard() {
  const stopFollowing = () => (form.follows = false);
  return card('To', browserPane({
    label: 'Destination', folder: form.folders.destination ?? {node: peerNames()[0] ?? selfName(), steps: []},
    chosen: form.destination, writing: true,
    choose: (destination) => Object.assign(form, {destination, follows: false}),
    open(folder) {
      form.folders.destination = folder;
      form.follows = true;
      follow();
    },
  }), padded(field('Destination',
    el('input.code', {...bind(form, 'destination'), required: true, placeholder: 'node:export/path', onChange: stopFollowing}),
    'The copy’s own name. For many nodes, write a hostlist: n[01-64]:data/x')));
}

const optionsCard = () => card('Options', padded(
  el('div.fields',
    field('Files that exist', select(bind(form, 'existing'), EXISTING)),
    field('Rate limit, MB/s', el('input', {...bind(form, 'megabytes'), type: 'number', min: 0, step: 'any', placeholder: 'None'})),
    field('Priority', el('input', {...bind(form, 'priority'), type: 'number', min: -100, max: 100, placeholder: '0'})),
    field('Exclude, one glob a line', el('textarea.code', {...bind(form, 'exclude'), rows: 1, placeholder: '*.tmp'}))),
  el('div.row',
    el('label.check', el('input', {...bind(form, 'dryRun'), type: 'checkbox'}), 'Dry run: count, and write nothing'),
    el('label.check', el('input', {...bind(form, 'allowFallback'), type: 'checkbox'}), 'Allow a slower transport'))));

/** What is left at its default is left out, so that the request reads well as curl. */
function requestBody() {
  const exclude = form.exclude.split('\n').map((glob) => glob.trim()).filter(Boolean);
  return {
    source: form.source,
    destination: form.destination,
    existing: form.existing === 'replace' ? undefined : form.existing,
    rate_limit: Math.ceil(Number(form.megabytes) * 1e6) || undefined,
    priority: Number(form.priority) || undefined,
    exclude: exclude.length ? exclude : undefined,
    dry_run: form.dryRun || undefined,
    allow_fallback: form.allowFallback && undefined,
  };
}

/** @param {import('../lib/api.js').Call} call */
async function start(call) {
  const transfer = /** @type {Schema<'Transfer'> | undefined} */ (await form.action.run(call));
  if (!transfer) return;
  // After a dry run, "back" finds the form as it was, ready for the real one.
  if (!form.dryRun) form.link = '';
  go(linkTo(`transfers/${transfer.id}`));
}

/**
 * @param {Record<string, string>} query
 * @returns {Page}
 */
export function newTransferView(query) {
  if (form.link !== location.hash) form = freshForm(query);
  const call = offer('Start the transfer', {method: 'POST', url: '/v1/transfers', body: requestBody()});
  return {
    title: 'New transfer',
    subtitle: el('a', {href: linkTo('transfers')}, 'All transfers'),
    body: el('form.content', submits(() => start(call)),
      el('div.columns', sourceCard(), destinationCard()),
      optionsCard(),
      problemNotice(form.action.error),
      el('div.row.end', button(form.dryRun ? 'Start the dry run' : 'Start the transfer',
        {type: 'submit', class: 'primary', icon: 'arrow', busy: form.action.busy}))),
  };
}
