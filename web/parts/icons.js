// Line icons on a 24-unit grid. Each status has a shape of its own, so that none rests on colour.
import {el} from '../lib/dom.js';

const RING = 'M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18';
const SHAPES = {
  ok: `${RING}M8 12.5l3 3l5-6.5`,
  warning: 'M12 3.5L22 20.5H2zM12 10v4.5M12 17.5v.1',
  critical: 'M8.3 3h7.4L21 8.3v7.4L15.7 21H8.3L3 15.7V8.3zM9 9l6 6M15 9l-6 6',
  down: `${RING}M5.6 5.6l12.8 12.8`,
  busy: 'M21 12a9 9 0 1 1-9-9',
  idle: `${RING}M12 7v5l3 2`,
  info: `${RING}M12 11v5.5M12 7.7v.1`,
  cluster: 'M4 4h6v6H4zM14 4h6v6h-6zM4 14h6v6H4zM14 14h6v6h-6z',
  nodes: 'M3 4h18v7H3zM3 13h18v7H3zM7 7.5h.1M7 16.5h.1',
  paths: 'M3 12h18M3 12c4-10 14-10 18 0M3 12c4 10 14 10 18 0',
  transfers: 'M4 8h16l-4-4M20 16H4l4 4',
  names: 'M3 3h8l10 10l-8 8L3 11zM7.5 7.5h.1',
  doctor: 'M2 12h5l3-8l4 16l3-8h5',
  api: 'M8 7l-5 5l5 5M16 7l5 5l-5 5M13.5 4l-3 16',
  report: 'M4 4v16h16M8 8h7M11 12h8M8 16h5',
  links: 'M4 4h16v16H4zM4 12h16M12 4v16M15 15l2 2',
  terminal: 'M4 6l6 6l-6 6M13 18h7',
  search: 'M10.5 4a6.5 6.5 0 1 0 0 13a6.5 6.5 0 0 0 0-13M15.5 15.5L21 21',
  folder: 'M3 5h6l2 3h10v11H3z',
  file: 'M6 3h8l4 4v14H6zM14 3v4h4',
  symlink: 'M5 19v-5a5 5 0 0 1 5-5h9M15 5l4 4l-4 4',
  lock: 'M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4',
  leave: 'M10 4H4v16h6M9 12h12M17 8l4 4l-4 4',
  trash: 'M4 7h16M9 7V4h6v3M6 7l1 14h10l1-14',
  theme: `${RING}M12 3v18M12 8l7.5-1M12 12h9M12 16l7.5 1`,
  keys: 'M2 6h20v12H2zM6 10h.1M10 10h.1M14 10h.1M18 10h.1M8 14h8',
  copy: 'M9 9h12v12H9zM5 15H3V3h12v2',
  close: 'M6 6l12 12M18 6L6 18',
  plus: 'M12 5v14M5 12h14',
  arrow: 'M4 12h16M14 6l6 6l-6 6',
  retry: 'M20 12a8 8 0 1 1-3-6.2L20 8M20 3v5h-5',
  flask: 'M9 3h6M10 3v6L4 21h16L14 9V3M7 15h10',
};

/** @typedef {keyof typeof SHAPES} IconName */

/** @param {IconName} name */
export const icon = (name) =>
  el(`svg.icon.icon-${name}`, {viewBox: '0 0 24 24', 'aria-hidden': 'true'}, el('path', {d: SHAPES[name]}));
