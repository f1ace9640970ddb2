// A line chart. The plot is an SVG that stretches; its labels are HTML, so that they do not.
import {el} from '../lib/dom.js';

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {number[]} xs rising
 * @property {{name: string, values: (number | null)[]}[]} series a null is a gap in the line
 * @property {[number, number]} span of the x axis
 * @property {(x: number) => string} formatX
 * @property {(y: number | null) => string} formatY
 * @property {number} [top] of the y axis, which otherwise fits the values
 * @property {{x: number, y: number, label: string}[]} [marks]
 * @property {(index: number) => string} [describe] a point, in place of its x
 * @property {boolean} [showsLast] whether the legend gives the last values while nothing is pointed at
 */

/** The place that the pointer or the arrow keys have picked. */
let cursor = {title: '', x: 0};

/** @param {number} largest */
function roundTop(largest) {
  if (largest <= 0) return 1;
  const power = 10 ** Math.floor(Math.log10(largest));
  return power * ([1, 2, 3, 4, 6, 8].find((step) => step * power >= largest) ?? 10);
}

/**
 * @param {number[]} xs
 * @param {number} x
 */
const nearest = (xs, x) => xs.reduce((best, other, index) => Math.abs(other - x) < Math.abs(xs[best] - x) ? index : best, 0);

/**
 * The unbroken stretches of a line, in percent of the plot.
 * @param {(readonly [number, number] | null)[]} points
 */
export function stretches(points) {
  /** @type {(readonly [number, number])[][]} */
  const found = [[]];
  for (const point of points) {
    if (point) found[found.length - 1].push(point);
    else found.push([]);
  }
  return found.filter((stretch) => stretch.length).map((stretch) => ({
    line: `M${stretch.map(([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`).join('L')}h0`,
    floor: `V100H${stretch[0][0]}z`,
  }));
}

/**
 * @param {Chart} chart
 * @param {number} index of the point under the cursor
 */
function cursorHandlers({title, xs, span: [from, to]}, index) {
  const leave = () => (cursor = {title: '', x: 0});
  return {
    onPointerLeave: leave,
    onBlur: leave,
    onPointerMove: (/** @type {PointerEvent & {currentTarget: Element}} */ event) => {
      const {left, width} = event.currentTarget.getBoundingClientRect();
      cursor = {title, x: from + (to - from) * (event.clientX - left) / width};
    },
    onKeyDown: (/** @type {KeyboardEvent} */ event) => {
      const step = {ArrowLeft: -1, ArrowRight: 1}[event.key];
      if (step) cursor = {title, x: xs[index + step] ?? xs[index]};
    },
  };
}

/** @param {Chart} chart */
export function lineChart(chart) {
  const {title, xs, series, span: [from, to], formatX, formatY, marks = []} = chart;
  const known = series.flatMap(({values}) => values.filter((value) => value !== null));
  const top = chart.top ?? roundTop(Math.max(0, ...known));
  const across = (/** @type {number} */ x) => 100 * (x - from) / (to - from);
  const down = (/** @type {number} */ y) => 100 - 100 * y / top;
  const pointed = cursor.title === title && xs.length > 0;
  const index = pointed ? nearest(xs, cursor.x) : chart.showsLast ? xs.length - 1 : 0;

  const lines = series.map(({values}, number) => {
    const parts = stretches(values.map((value, at) => value === null ? null : /** @type {const} */ ([across(xs[at]), down(value)])));
    return el(`g.series-${number}`,
      el('path.area', {d: parts.map(({line, floor}) => line + floor).join('')}),
      el('path.line', {d: parts.map(({line}) => line).join('')}));
  });
  return el('figure.chart',
    el('figcaption', el('h3', title), pointed && el('span.muted', chart.describe?.(index) ?? formatX(xs[index]))),
    el('div.y-axis', [top, top / 2, 0].map((y) => el('span', formatY(y)))),
    el('div.plot', {tabindex: 0, role: 'img', 'aria-label': `${title}; the arrow keys read its values`, ...cursorHandlers(chart, index)},
      el('svg', {viewBox: '0 0 100 100', preserveAspectRatio: 'none'}, el('path.grid', {d: 'M0 0H100M0 50H100M0 100H100'}), lines),
      !known.length && el('span.nothing', 'No samples'),
      pointed && el('div.cursor', {style: {left: `${across(xs[index])}%`}}),
      marks.map(({x, y, label}) => el('div.mark', {class: across(x) > 60 && 'flipped', style: {left: `${across(x)}%`, top: `${down(y)}%`}}, el('span', label)))),
    el('div.x-axis', [from, (from + to) / 2, to].map((x) => el('span', formatX(x)))),
    el('ul.legend', series.map(({name, values}, number) => el(`li.series-${number}`,
      el('svg', {viewBox: '0 0 18 4'}, el('path.line', {d: 'M1 2H17'})), name,
      (pointed || chart.showsLast) && el('strong', formatY(values[index] ?? null))))));
}
