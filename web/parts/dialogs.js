// The modal dialogs: signing in, "copy as curl", the keys, and asking before a change.
import {asCurl, Problem, session, setToken} from '../lib/api.js';
import {el, redraw, submits} from '../lib/dom.js';
import {Action, callsOfView, forgetFailures} from '../lib/store.js';
import {icon} from './icons.js';
import {button, field, notice, problemNotice} from './widgets.js';

/** @type {{title: string, body: () => Markup} | undefined} */
let open;

/**
 * @param {string} title
 * @param {() => Markup} body
 */
export function openDialog(title, body) {
  open = {title, body};
  forgetFailures();
  redraw();
}

/** The browser then gives the focus back to where it was. */
export const closeDialog = () => document.querySelector('dialog')?.close();

/** @param {HTMLDialogElement | null} element */
const show = (element) => queueMicrotask(() => element?.showModal());

export const dialog = () => open && el('dialog', {ref: show, 'aria-label': open.title, onClose: () => (open = undefined)},
  el('header', el('h2', open.title), button('Close', {class: 'bare', icon: 'close', onClick: closeDialog})),
  open.body());

const signIn = new Action();

/** @param {Record<string, string>} fields */
async function tryToken({token}) {
  if (!/^[!-~]+$/.test(token)) {
    signIn.fail(new Problem({status: 401, code: 'unauthorized', title: 'Unauthorized', detail: ''}));
    return;
  }
  if (!await signIn.run({url: '/v1/node'}, token)) return;
  closeDialog();
  setToken(token);
}

export function signInForm() {
  const refused = signIn.error?.status === 401;
  const reason = /expired|revoked/.test(signIn.error?.message ?? '') && signIn.error?.message;
  // POST, so that not even a submission that escapes the script could put the token in a URL.
  return el('form.stack', {method: 'post', ...submits(tryToken)},
    el('p.muted', 'Paste the personal token that ', el('code', 'psmgate token'), ' prints, for your own files and transfers. ',
      'Administrators paste the content of this gateway’s ', el('code', 'token_file'), ', or of its ',
      el('code', 'read_token_file'), ' to look without changing anything. It is kept in this tab only.'),
    field('Token', el('input', {name: 'token', type: 'password', required: true, autofocus: true, autocomplete: 'off'})),
    refused ? notice('critical', 'That is not this gateway’s token.', reason) : problemNotice(signIn.error),
    button('Sign in', {type: 'submit', class: 'primary', busy: signIn.busy}));
}

export const openSignIn = () => openDialog('Sign in', signInForm);

/** @param {() => unknown} action runs on a click if there is a token; else the click asks for one */
export const withToken = (action) => () => session.token ? action() : openSignIn();

/** The text that was copied last. */
let copied = '';

/**
 * @param {string} text
 * @param {MouseEvent} event
 */
function copy(text, event) {
  // navigator.clipboard is absent on plain HTTP, which is how most gateways are reached.
  getSelection()?.selectAllChildren(/** @type {Element} */ (/** @type {Element} */ (event.currentTarget).previousElementSibling));
  if (document.execCommand('copy')) copied = text;
}

/** @param {string} text */
export const snippet = (text) => el('div.snippet', el('pre', text),
  button(copied === text ? 'Copied' : 'Copy', {icon: copied === text ? 'ok' : 'copy', onClick: (event) => copy(text, event)}));

export const openCurl = () => openDialog('Copy as curl', () => el('div.stack',
  el('p.muted', 'The requests behind this view. Set ', el('code', 'PSMGATE_TOKEN'), ' in your shell for those that name it.'),
  (callsOfView().length ? callsOfView() : Object.entries({'This gateway': {url: '/v1/node'}})).map(([label, call]) => el('div.field', el('span.label', label), snippet(asCurl(call))))));

/**
 * @param {string} title
 * @param {Markup} consequence
 * @param {string} label of the button that goes ahead
 * @param {() => unknown} action
 */
export const confirm = (title, consequence, label, action) => openDialog(title, () => el('div.stack',
  el('p', null, consequence),
  el('div.row.end', button('Go back', {autofocus: true, onClick: closeDialog}),
    button(label, {class: 'danger', onClick: () => (closeDialog(), action())}))));

/** @param {string} what the user would see with a token */
export const signInPrompt = (what) => el('div.empty', icon('lock'), el('strong', `Sign in to ${what}`),
  el('p', 'This needs a token.'), button('Sign in', {class: 'primary', onClick: openSignIn}));
