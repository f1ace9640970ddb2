// A transfer as the form holds it, which is as the parameters of a link, and as the API takes it.
import {go, linkTo} from '../lib/place.js';

/** @typedef {Record<string, string>} Form */
/** @typedef {keyof typeof MODES} Mode */

export const MODES = {copy: 'Copy', mirror: 'Mirror', gather: 'Gather', verify: 'Verify', remove: 'Remove'};

/** @param {Form} form */
export const modeOfForm = ({mode}) => Object.hasOwn(MODES, mode) ? /** @type {Mode} */ (mode) : 'copy';

/**
 * @param {Schema<'Transfer'>} transfer
 * @returns {Mode}
 */
export function modeOf({kind, delete: mirrors, destination}) {
  if (kind !== 'copy') return kind;
  return mirrors ? 'mirror' : destination.includes('{node}') ? 'gather' : 'copy';
}

/** @param {Mode} mode */
export const deletes = (mode) => mode === 'mirror' || mode === 'remove';

/** @param {string} text of the form's box */
const globsOf = (text) => text.split('\n').map((glob) => glob.trim()).filter(Boolean);

/**
 * What of a transfer the form cannot hold. Without that, a repeat would take more than it did.
 * @param {Schema<'Transfer'>} transfer
 */
export function beyondTheForm({files_listed, exclude = []}) {
  // The gateway does not give the list back.
  if (files_listed) return 'a list of files';
  return exclude.some((glob) => globsOf(glob)[0] !== glob) && 'an exclude with a line break, or with a space at an end';
}

/**
 * A deadline that has passed becomes the number of seconds that it allowed.
 * @param {Schema<'Transfer'>} transfer
 */
function deadlineOf({deadline, created_at}) {
  const time = Date.parse(String(deadline));
  return deadline && (time > Date.now() ? deadline : Math.ceil((time - Date.parse(String(created_at))) / 1000));
}

/**
 * The form that asks for the same again.
 * @param {Schema<'Transfer'>} transfer
 * @returns {Form}
 */
export function formOf(transfer) {
  const {source, destination, existing, dry_run, recursive, force, skip_unavailable, job} = transfer;
  const fields = {
    mode: modeOf(transfer), source, destination, existing, dry_run, recursive, force, skip_unavailable, job,
    exclude: transfer.exclude?.join('\n'),
    megabytes: transfer.rate_limit / 1e6 || null,
    priority: transfer.priority || null,
    max_delete: transfer.max_delete,
    user: transfer.rights !== 'administrator' && transfer.user,
    deadline: deadlineOf(transfer),
    no_fallback: !transfer.allow_fallback,
    no_dereference: !transfer.dereference,
    ...Object.fromEntries((transfer.preserve ?? []).map((what) => [what, true])),
  };
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => (value ?? false) !== false).map(([name, value]) => [name, String(value)]));
}

/**
 * What is at its default, or is not for this mode, is left out, so that the request reads well as curl.
 * @param {Form} form
 */
export function requestOf(form) {
  const mode = modeOfForm(form);
  const on = (/** @type {string} */ name) => form[name] ? true : undefined;
  const unlessEmpty = (/** @type {string[]} */ list) => list.length ? list : undefined;
  const deadline = form.deadline?.trim() || undefined;
  return {
    kind: mode === 'verify' || mode === 'remove' ? mode : undefined,
    ...mode === 'remove' ? {recursive: on('recursive'), force: on('force')} : {
      source: form.source ?? '',
      rate_limit: Number(form.megabytes) ? Math.max(Math.round(Number(form.megabytes) * 1e6), 1) : undefined,
      allow_fallback: on('no_fallback') && false,
      dereference: on('no_dereference') && false,
    },
    destination: form.destination ?? '',
    ...mode !== 'verify' && mode !== 'remove' && {
      existing: form.existing === 'replace' ? undefined : form.existing,
      preserve: unlessEmpty(['group', 'acl', 'owner'].filter(on)),
    },
    ...mode === 'mirror' && {delete: true, max_delete: form.max_delete ? Number(form.max_delete) : undefined},
    exclude: unlessEmpty(globsOf(form.exclude ?? '')),
    priority: Number(form.priority) || undefined,
    deadline: Number(deadline) || deadline,
    user: form.user?.trim() || undefined,
    job: form.job?.trim() || undefined,
    skip_unavailable: on('skip_unavailable'),
    dry_run: mode === 'verify' ? undefined : on('dry_run'),
  };
}

/** @param {Form} form */
export const creation = (form) => ({method: 'POST', url: '/v1/transfers', body: requestOf(form)});

/** @param {import('../lib/api.js').Call} call */
const slotOf = (call) => `unanswered ${JSON.stringify(call.body)}`;

/**
 * For "again", which asks for a new transfer even if the reply to the first was lost.
 * @param {Form} form
 */
export const forgetKey = (form) => sessionStorage.removeItem(slotOf(creation(form)));

/**
 * Submits a transfer and goes to it. A request keeps its Idempotency-Key until it has had a good
 * reply, over a reload too, so sending it again cannot start a second transfer.
 * @param {import('../lib/store.js').Action} action
 * @param {import('../lib/api.js').Call} call
 */
export async function submit(action, call) {
  const slot = slotOf(call);
  // crypto.randomUUID is absent on plain HTTP.
  const key = sessionStorage.getItem(slot) ?? crypto.getRandomValues(new Uint32Array(4)).join('-');
  sessionStorage.setItem(slot, key);
  const transfer = /** @type {Schema<'Transfer'> | undefined} */ (await action.run({...call, headers: {'Idempotency-Key': key}}));
  if (!transfer) return;
  sessionStorage.removeItem(slot);
  go(linkTo(`transfers/${transfer.id}`));
}
