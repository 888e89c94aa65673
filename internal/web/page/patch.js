// One file's patch as a table, unified or side by side.

import { button, count, h, note } from './dom.js';

const linesAtOnce = 300, maxLineLength = 2000;

function parse(patch) {
  const lines = [], notes = [];
  let before, after;
  for (const line of patch.split('\n').slice(0, -1)) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(line), text = line.slice(1);
    if (hunk) [before, after] = [+hunk[1], +hunk[2]];
    if (hunk || line[0] === '\\') lines.push({ kind: 'hunk', text: line });
    else if (before === undefined) /^(old mode|new mode|Binary)/.test(line) && notes.push(line);
    else if (line[0] === '-') lines.push({ kind: 'removed', text, before: before++ });
    else if (line[0] === '+') lines.push({ kind: 'added', text, after: after++ });
    else lines.push({ kind: 'same', text, before: before++, after: after++ });
  }
  return { lines, notes };
}

/** Sets each run of removed lines beside the added ones that follow it. */
function pair(lines) {
  const pairs = [];
  let free = 0;
  for (const line of lines) {
    if (line.kind === 'removed') pairs.push([line]);
    else if (line.kind === 'added') (pairs[free++] ??= [])[1] = line;
    else free = pairs.push([line, line]);
  }
  return pairs;
}

const number = (line, side) => h(`td.number.${line?.kind ?? 'absent'}`, {}, String(line?.[side] ?? ''));

const code = line => h(`td.code.${line?.kind ?? 'absent'}`, {},
  line?.text.length > maxLineLength ? `${line.text.slice(0, maxLineLength)}…` : line?.text);

function tableRow([left, right], split) {
  if (left?.kind === 'hunk') return h('tr', {}, h('td.hunk', { colSpan: split ? 4 : 3 }, left.text));
  return h('tr', {}, number(left, 'before'), split && code(left), number(right, 'after'), code(right));
}

/** Returns the patch's body, and its counts of lines. */
export function drawPatch(file, sideBySide) {
  if (file.hidden) return { body: note('Ignored or named like a secret, so its contents are not shown.') };
  const { lines, notes } = parse(file.patch), split = sideBySide && file.status === 'modified';
  const rows = split ? pair(lines) : lines.map(line => [line, line]);
  const columns = split ? ['narrow', '', 'narrow', ''] : ['narrow', 'narrow', ''];
  const table = h(`table.${split ? 'split' : 'unified'}`, {}, h('colgroup', {}, columns.map(kind => h(`col.${kind}`))));
  const more = button('', showMore, { className: 'more' });
  function showMore() {
    table.append(...rows.splice(0, linesAtOnce).map(row => tableRow(row, split)));
    Object.assign(more, { hidden: !rows.length, textContent: `Show more (${count(rows.length, 'line')} left)` });
  }
  showMore();
  const total = kind => lines.filter(line => line.kind === kind).length;
  return {
    body: [notes.map(note), table, more, file.truncated && note('The patch is cut here; belay diff prints all of it.')],
    counts: !file.truncated && [h('span.plus', {}, `+${total('added')}`), h('span.minus', {}, `−${total('removed')}`)],
  };
}
