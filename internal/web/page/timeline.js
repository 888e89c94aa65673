// The timeline. Only the rows in view exist as elements.

import { $, count, fill, h, mainArgument } from './dom.js';

const rowHeight = 30, laneWidth = 16, maxLanes = 10;

export function summary({ point, first, calls }) {
  if (!first.parent && !point.prompt && (point.step > 0 || point.turn > 1)) return 'fork point';
  if (point.compacted) return 'conversation compacted';
  if (point.step === 0) return point.prompt || point.label || 'checkpoint';
  if (calls.length) return calls.map(call => `${call.tool} ${mainArgument(call.input)}`).join('; ');
  return point.id.endsWith('a') ? 'calls not run yet' : 'reply';
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function lanes(row) {
  const x = lane => 16 + Math.min(lane, maxLanes) * laneWidth, own = x(row.depth), middle = rowHeight / 2;
  const passing = row.through.slice(0, maxLanes).map((on, lane) => on ? `M${x(lane)} 0V${rowHeight}` : '').join('');
  const line = (row.top ? `M${own} 0V${middle}` : '') + (row.bottom ? `M${own} ${middle}V${rowHeight}` : '') +
    (row.branch ? `M${x(row.depth - 1)} 0Q${x(row.depth - 1)} ${middle} ${own} ${middle}` : '');
  return shape('svg', { width: own + 10, height: rowHeight, 'aria-hidden': true },
    shape('path', { d: passing, class: 'passing' }), shape('path', { d: line }),
    shape('circle', { cx: own, cy: middle, r: row.point.step ? 3 : 5 }));
}

/** select(row, compare) is called when the user picks a row; compare says that Shift was held. */
export function timeline(select) {
  const box = $('timeline');
  let rows = [], chosen = -1, base;

  function drawRow(row, index) {
    const { point, calls } = row, forked = point.session !== rows[0].point.session;
    const kinds = [point.step ? '' : 'turn', point.abandoned ? 'abandoned' : '', forked ? 'forked' : '', row.rewound ? 'rewound' : ''];
    const element = h(`div.row.${kinds.join('.')}`, {
      id: `row-${index}`, role: 'option', ariaSelected: index === chosen, ariaPosInSet: index + 1, ariaSetSize: rows.length,
      onclick: event => select(row, event.shiftKey),
    },
    lanes(row),
    h('span.name', {}, point.id.slice(point.session.length + 1).replace(/b$/, '')),
    !row.first.parent && forked && h('span.tag.fork', {}, point.session),
    h('span.text', {}, summary(row).slice(0, 300)),
    point.id === base && h('span.tag', {}, 'from'),
    point.abandoned && row.branch && h('span.tag', {}, 'abandoned'),
    calls.some(call => call.class === 'external') && h('span.tag.warning', {}, 'effect'),
    point.changed > 0 && h('span.files', {}, count(point.changed, 'file')),
    row.head && h('span.tag.head', {}, 'head'));
    element.style.top = `${index * rowHeight}px`;
    return element;
  }

  function draw() {
    const start = Math.max(0, Math.floor(box.scrollTop / rowHeight) - 10);
    fill($('rows'), rows.slice(start, start + Math.ceil(box.clientHeight / rowHeight) + 20).map((row, i) => drawRow(row, start + i)));
    box.setAttribute('aria-activedescendant', `row-${chosen}`);
  }

  box.onscroll = draw;
  new ResizeObserver(draw).observe(box);
  box.onkeydown = event => {
    const page = Math.floor(box.clientHeight / rowHeight);
    const by = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1, PageDown: page, PageUp: -page, End: rows.length, Home: -rows.length }[event.key];
    if (!by || !rows.length || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    select(rows[Math.max(0, Math.min(rows.length - 1, chosen + by))], false);
  };

  /** Shows rows, and scrolls to the chosen one if it is another than before. */
  return (newRows, row, newBase) => {
    const moved = rows[chosen]?.point.id !== row?.point.id;
    [rows, chosen, base] = [newRows, newRows.indexOf(row), newBase];
    $('rows').style.height = `${rows.length * rowHeight}px`;
    if (moved) box.scrollTop = Math.max(Math.min(box.scrollTop, chosen * rowHeight), (chosen + 2) * rowHeight - box.clientHeight);
    draw();
  };
}
