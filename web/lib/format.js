// Figures and names for people. What is unknown is a dash, never 0.

export const UNKNOWN = '–';

/** @typedef {number | null | undefined} Figure */

/** @param {number} value */
const threeDigits = (value) => String(Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

/**
 * @param {number} step
 * @param {string[]} units
 * @returns {(value: Figure) => string}
 */
const scaled = (step, units) => (value) => {
  if (value == null) return UNKNOWN;
  let power = 0;
  while (value >= 999.5 * step ** power && power < units.length - 1) power++;
  return threeDigits(value / step ** power) + units[power];
};

export const bytes = scaled(1024, [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB']);
export const byteRate = scaled(1000, [' B/s', ' kB/s', ' MB/s', ' GB/s', ' TB/s']);
export const perSecond = scaled(1000, ['/s', 'k/s', 'M/s', 'G/s']);

/** @param {Figure} value */
export const count = (value) => value?.toLocaleString('en', {maximumFractionDigits: value < 100 ? 2 : 0}) ?? UNKNOWN;

/** @param {Figure} share from 0 to 1 */
export const percent = (share) => share == null ? UNKNOWN : `${threeDigits(share * 100)}%`;

/**
 * @param {number} number
 * @param {string} noun
 */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? '' : 's'}`;

/**
 * @param {Figure} value
 * @param {string} unit
 */
export const measure = (value, unit) => value == null ? UNKNOWN : `${threeDigits(value)} ${unit}`;

/** @param {Figure} seconds */
export function duration(seconds) {
  if (seconds == null) return UNKNOWN;
  if (seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 9.95) return `${Number(seconds.toFixed(1))} s`;
  const whole = Math.round(seconds);
  if (whole < 60) return `${whole} s`;
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  if (whole < 86400) return `${Math.floor(whole / 3600)} h ${Math.floor(whole % 3600 / 60)} min`;
  return `${Math.floor(whole / 86400)} d ${Math.floor(whole % 86400 / 3600)} h`;
}

/** @param {string | number} time */
export function ago(time) {
  const seconds = (Date.now() - new Date(time).getTime()) / 1000;
  return seconds < 10 ? 'just now' : `${duration(seconds).split(' ', 2).join(' ')} ago`;
}

/** @param {string | number} time */
export const clock = (time) => new Date(time).toLocaleTimeString('en-GB');

/** @param {string} code such as "link_down" */
export const words = (code) => code.replaceAll('_', ' ').replace(/^./, (first) => first.toUpperCase());

/**
 * Spells out what a name holds that cannot be seen or would reorder its neighbours: control
 * characters, direction marks, and bytes that are not UTF-8.
 * @param {string} name
 */
export const visible = (name) => name.replace(/[\p{Cc}\p{Bidi_Control}\uef80-\uefff]/gu, (character) => {
  const hex = character.charCodeAt(0).toString(16).padStart(2, '0');
  return hex.length === 2 || hex.startsWith('ef') ? `\\x${hex.slice(-2)}` : `\\u${hex.padStart(4, '0')}`;
});

/** Puts n9 before n10. */
export const byName = new Intl.Collator('en', {numeric: true}).compare;
