// Markup as function calls. The whole page is described anew after each change, and Preact
// patches the document to match. Text is only ever text: nothing here parses HTML.
import {h, isValidElement, options, render} from '../vendor/preact.js';

/**
 * @typedef {{
 *   onClick?: (event: MouseEvent) => unknown,
 *   onKeyDown?: (event: KeyboardEvent) => unknown,
 *   [name: string]: unknown,
 * }} Attributes
 */

/**
 * @param {string} selector a tag and its classes: "a.button.primary"
 * @param {Attributes | Markup} [first]
 * @param {Markup[]} children
 */
export function el(selector, first, ...children) {
  const [tag, ...classes] = selector.split('.');
  const given = first && typeof first === 'object' && !Array.isArray(first) && !isValidElement(first);
  const attributes = /** @type {Attributes} */ (given ? first : {});
  const names = [...classes, attributes.class].filter(Boolean).join(' ') || undefined;
  return h(tag, {...attributes, class: names}, given ? null : first, ...children);
}

/** @type {() => Markup} */
let describe = () => null;
/** @type {(() => void)[]} */
let afterwards = [];
let pending = false;

export function redraw() {
  if (pending) return;
  pending = true;
  queueMicrotask(() => {
    pending = false;
    render(describe(), /** @type {HTMLElement} */ (document.getElementById('app')));
    const actions = afterwards;
    afterwards = [];
    actions.forEach((action) => action());
  });
}

/** @param {() => void} action runs once the document shows the present state */
export function afterRedraw(action) {
  afterwards.push(action);
  redraw();
}

/** @param {() => Markup} page */
export function mount(page) {
  describe = page;
  // Any handler may change state, so each is followed by a redraw.
  options.event = (event) => (redraw(), event);
  redraw();
}

/**
 * The attributes that tie a form control to `state[key]`.
 * @template {object} State
 * @param {State} state
 * @param {keyof State} key
 */
export function bind(state, key) {
  const property = typeof state[key] === 'boolean' ? 'checked' : 'value';
  /** @param {{currentTarget: Record<string, State[keyof State]>}} event */
  const onInput = (event) => {
    state[key] = event.currentTarget[property];
  };
  return {name: key, [property]: state[key], onInput, autocomplete: 'off', autocapitalize: 'off', spellcheck: false};
}

/**
 * The attribute that makes a form call `action` with its fields, trimmed, and go nowhere.
 * @param {(fields: Record<string, string>) => unknown} action
 */
export function submits(action) {
  /** @param {SubmitEvent} event */
  const onSubmit = (event) => {
    event.preventDefault();
    const fields = [...new FormData(/** @type {HTMLFormElement} */ (event.currentTarget))];
    action(Object.fromEntries(fields.map(([name, value]) => [name, String(value).trim()])));
  };
  return {onSubmit};
}
