// What several views need to know of this gateway and its peers.
import {el, submits} from '../lib/dom.js';
import {byName} from '../lib/format.js';
import {read} from '../lib/store.js';
import {icon} from './icons.js';

export const thisGateway = () => read('', '/v1/node', {every: 5});

/** The gateway's name. Views are drawn only once it is known. */
export const selfName = () => thisGateway().data?.name ?? '';

/** What the session's token allows. */
export const caller = () => thisGateway().data?.caller ?? {access: 'status', user: null};

/** Whether a change is worth offering. With no token it is, and asks for one. */
export const mayAdminister = () => ['status', 'write'].includes(caller().access);
export const mayTransfer = () => caller().access !== 'read';

/** @param {string} node as `read` wants it: no relay for the gateway itself */
export const via = (node) => node === selfName() ? undefined : node;

/**
 * Watches whether a peer answers.
 * @param {string} node
 */
export const pulseOf = (node) => read('', '/v1/node', {node: via(node), every: 2, on: ['peer']});

/** @param {import('../lib/api.js').Problem | undefined} problem */
export const isSilence = (problem) => problem?.status === 502 || problem?.status === 504;

/**
 * @param {string} node
 * @param {string} setting
 */
export const settingOf = (node, setting) =>
  read('', '/v1/config', {node: via(node), query: {limit: 1000}}).data?.settings.find(({name}) => name === setting)?.value;

export const peerNames = () =>
  read('', '/v1/peers', {query: {limit: 20000}}).data?.peers.map(({name}) => name).sort(byName) ?? [];

/** Suggestions for any input with `list: 'nodes'`. */
export const nodeList = () =>
  el('datalist', {id: 'nodes'}, [selfName(), ...peerNames()].map((value) => el('option', {value})));

/**
 * A box for a node's name, which stays usable at a thousand nodes where a menu would not.
 * @param {string} label
 * @param {(node: string) => void} pick
 */
export function nodePicker(label, pick) {
  /** @param {InputEvent & {currentTarget: HTMLInputElement}} event */
  const onInput = ({inputType, currentTarget}) => {
    if (!inputType || inputType === 'insertReplacementText') currentTarget.form?.requestSubmit();
  };
  return el('form.search', submits(({node}) => node && pick(node)), icon('nodes'),
    el('input', {name: 'node', list: 'nodes', placeholder: label, 'aria-label': label, autocomplete: 'off', autocapitalize: 'off', onInput}),
    nodeList());
}
