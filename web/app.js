// The frame around the views: navigation, the state of the connection, the theme and the keys.
import {session, setToken} from './lib/api.js';
import {afterRedraw, el, mount, redraw} from './lib/dom.js';
import {clock} from './lib/format.js';
import {go, linkTo, place} from './lib/place.js';
import {forgetFailures, tracking} from './lib/store.js';
import {reconnect, startStream, stream} from './lib/stream.js';
import {closeDialog, dialog, openCurl, openDialog, openSignIn, signInForm} from './parts/dialogs.js';
import {caller, thisGateway} from './parts/gateway.js';
import {icon} from './parts/icons.js';
import {loaded} from './parts/loaded.js';
import {badge, button, card, empty, facts, muted, notice, padded, tag} from './parts/widgets.js';
import {clusterView} from './views/cluster.js';
import {doctorView} from './views/doctor.js';
import {linksView} from './views/links.js';
import {namesView} from './views/names.js';
import {nodeView} from './views/node.js';
import {pathsView} from './views/paths.js';
import {referenceView} from './views/reference.js';
import {reportView} from './views/report.js';
import {transfersView} from './views/transfers.js';

/**
 * @type {{
 *   name: import('./parts/icons.js').IconName, label: string, key: string,
 *   draw: (query: Record<string, string>, item: string) => Page,
 * }[]}
 */
const VIEWS = [
  {name: 'cluster', label: 'Cluster', key: 'c', draw: clusterView},
  {name: 'nodes', label: 'Node', key: 'o', draw: nodeView},
  {name: 'paths', label: 'Paths', key: 'p', draw: pathsView},
  {name: 'transfers', label: 'Transfers', key: 't', draw: transfersView},
  {name: 'names', label: 'Names', key: 'n', draw: namesView},
  {name: 'doctor', label: 'Doctor', key: 'd', draw: doctorView},
  {name: 'report', label: 'Report', key: 'r', draw: reportView},
  {name: 'links', label: 'Links', key: 'l', draw: linksView},
  {name: 'api', label: 'API', key: 'a', draw: referenceView},
];

/** @type {Record<typeof stream.state, [Tone, string]>} */
const STREAM_STATES = {
  connecting: ['busy', 'Connecting'],
  live: ['ok', 'Live'],
  polling: ['warning', 'Polling'],
  locked: ['idle', 'Signed out'],
  disconnected: ['down', 'Disconnected'],
};

const THEMES = ['system', 'light', 'dark'];
const theme = () => localStorage.getItem('theme') ?? THEMES[0];

function nextTheme() {
  localStorage.setItem('theme', THEMES[(THEMES.indexOf(theme()) + 1) % THEMES.length]);
}

function openKeys() {
  const keys = (/** @type {string[]} */ ...names) => names.map((name) => el('kbd', name));
  openDialog('Keyboard', () => facts([
    ...VIEWS.map(({label, key}) => /** @type {[string, Markup]} */ ([label, keys('g', key)])),
    ['Search in the view', keys('/')], ['Copy as curl', keys('c')], ['Read a chart', keys('←', '→')],
    ['Close a dialog', keys('Esc')], ['This list', keys('?')],
  ]));
}

let lastKey = '';

/** @param {KeyboardEvent} event */
function onKey(event) {
  const typing = event.target instanceof Element && event.target.closest('input, select, textarea, dialog');
  if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const view = lastKey === 'g' && VIEWS.find(({key}) => key === event.key);
  lastKey = event.key;
  if (view) go(linkTo(view.name));
  else if (event.key === '/') /** @type {HTMLElement | null} */ (document.querySelector('main input'))?.focus();
  else if (event.key === 'c') openCurl();
  else if (event.key === '?') openKeys();
  else return;
  event.preventDefault();
}

/** @param {Reply<'/v1/node'>} [gateway] */
function sidebar(gateway) {
  return el('aside.sidebar',
    el('a.brand', {href: linkTo('cluster')}, el('img', {src: 'assets/icon.svg', alt: ''}),
      el('span', el('strong', 'psmgate'), gateway && muted(`${gateway.name} · ${gateway.version}`))),
    el('nav', {'aria-label': 'Views'}, VIEWS.map(({name, label}) =>
      el('a', {href: linkTo(name), 'aria-current': name === place().view && 'page'}, icon(name), label))),
    el('div.session',
      el('div.connection', {role: 'status', 'aria-label': 'Connection'}, badge(...STREAM_STATES[stream.state])),
      gateway && session.token && el('div.caller', tag(caller().user ?? (caller().access === 'write' ? 'Administrator' : 'Read-only'))),
      button(`Theme: ${theme()}`, {icon: 'theme', onClick: nextTheme}),
      button('Keyboard', {class: 'wide-only', icon: 'keys', onClick: openKeys}),
      // The keys make them two elements, so that the focus on one does not pass to the other.
      session.token ? button('Sign out', {key: 'out', icon: 'leave', onClick: () => setToken('')})
        : button('Sign in', {key: 'in', icon: 'lock', onClick: openSignIn})));
}

/** @param {Reply<'/v1/node'>} [gateway] */
const banners = (gateway) => [
  stream.state === 'disconnected' && notice('down', `Disconnected since ${clock(stream.since)}.`,
    'What you see is stale. Reconnecting by itself.', button('Try now', {onClick: reconnect})),
  session.expired && notice('warning', 'You were signed out.', 'The gateway does not accept your token. A personal one may have expired.'),
  gateway?.simulated && el('div.notice.simulated', icon('flask'),
    el('p', el('strong', 'Simulated data.'), ' Units, ports and counters come from a sample sysfs tree or a software adapter, not from hardware.')),
];

/** @returns {Page} */
function currentPage() {
  const gateway = thisGateway();
  if (stream.state === 'locked' || gateway.error?.status === 401) {
    return {title: 'Signed out', body: el('div.narrow', card('Sign in to this gateway', padded(signInForm())))};
  }
  if (!gateway.data) return {title: 'psmgate', body: loaded(gateway, () => null)};
  const {view, item, query} = place();
  try {
    return VIEWS.find(({name}) => name === view)?.draw(query, item) ??
      {title: 'Not found', body: empty('search', 'There is no such view', null, button('Go to the cluster', {href: linkTo('cluster')}))};
  } catch (error) {
    // Else the last drawing would stand, under "Live".
    reportError(error);
    return {title: 'Error', body: empty('critical', 'This view cannot be drawn', String(error))};
  }
}

const focusHeading = () => document.querySelector('h1')?.focus();

const showNamedCard = () =>
  [...document.querySelectorAll('.card h2')].find(({textContent}) => textContent === place().query.card)?.scrollIntoView({block: 'center'});

/** A change of this starts a new page, where a change of parameters does not. */
const pageKey = () => `${place().view}/${place().item}`;

function frame() {
  const {data: gateway} = thisGateway();
  const {title, subtitle, actions, body} = currentPage();
  document.title = [title, gateway?.name, 'psmgate'].filter(Boolean).join(' · ');
  document.documentElement.dataset.theme = theme();
  return [
    button('Skip to the content', {class: 'skip', onClick: focusHeading}),
    sidebar(gateway),
    el('main', {key: pageKey(), class: stream.state === 'disconnected' && 'stale'},
      banners(gateway),
      el('header.page', el('div', el('h1', {tabindex: -1}, title), subtitle && el('div.subtitle', null, subtitle)),
        el('div.row', null, actions, gateway && button('Copy as curl', {icon: 'terminal', onClick: openCurl}))),
      el('div.content', null, body)),
    dialog(),
  ];
}

/** Signs in from a link that ends in "#token=...", and takes the token out of the address bar. */
function takeTokenFromLink() {
  const token = /^#token=([!-~]+)$/.exec(location.hash)?.[1];
  if (!token) return;
  history.replaceState(null, '', linkTo('cluster'));
  setToken(token);
}

let shownPage = pageKey();
addEventListener('hashchange', () => {
  takeTokenFromLink();
  closeDialog();
  forgetFailures();
  if (shownPage !== pageKey()) afterRedraw(() => (scrollTo(0, 0), focusHeading()));
  afterRedraw(showNamedCard);
  shownPage = pageKey();
  redraw();
});
addEventListener('keydown', onKey);
addEventListener('input', forgetFailures);
takeTokenFromLink();
startStream();
mount(() => tracking(frame));
