// The Changes view: a diff whose patches load as the reader nears them.

import { restore } from './actions.js';
import { get } from './api.js';
import { button, choice, count, fill, h, lazily, note, statusMark } from './dom.js';
import { drawPatch } from './patch.js';

const ranges = { step: 'Step', turn: 'Turn', task: 'Whole task', since: 'Since then', compare: 'Compare' };
const filesAtOnce = 15;
let sideBySide = true;

function queryOf({ range, row: { point, from }, base, target }) {
  switch (range) {
    case 'step': return { from: from ?? point.id, to: point.id };
    case 'turn': return { turn: point.turn };
    case 'task': return { task: true };
    case 'since': return { from: point.id };
    default: return { from: base ?? point.session, to: target ?? point.id };
  }
}

function compareForm(view, { from, to }) {
  const [base, target] = [['From', from], ['To', to]].map(([ariaLabel, value]) => h('input', { ariaLabel, value, placeholder: 'now' }));
  for (const input of [base, target]) input.setAttribute('list', 'names');
  base.required = true;
  const onsubmit = event => {
    event.preventDefault();
    view.update({ base: base.value, target: target.value });
  };
  return h('form.bar', { onsubmit }, 'From', base, 'to', target, h('button', {}, 'Show'),
    h('span.dim', {}, 'A point, a label, or a session’s name for its head'),
    h('datalist', { id: 'names' }, view.sessions.map(session => h('option', { value: session.name }))));
}

function drawFile(view, diff, file) {
  const { body, counts } = drawPatch(file, sideBySide);
  const onRestore = event => {
    event.preventDefault();
    restore(view, diff.from, file.path);
  };
  return h('details.file', { open: true },
    h('summary', {}, statusMark(file.status), h('span.path', {}, file.quoted), counts,
      button('Restore…', onRestore, { title: `Put it back as it was at ${diff.from}` })), body);
}

async function drawDiff(view, query) {
  const session = `/sessions/${view.row.point.session}`, diff = await get(`${session}/diff`, query), list = h('div');
  function showFiles(text) {
    const wanted = diff.files.map((file, offset) => ({ ...file, offset })).filter(file => file.quoted.toLowerCase().includes(text.toLowerCase()));
    fill(list, !wanted.length && note(text ? 'No file matches.' : 'No file changed.'), lazily(wanted, filesAtOnce, async batch => {
      // Files are asked for by place and not by name, since JSON cannot carry every name.
      const runs = Map.groupBy(batch, (file, i) => file.offset - i).values();
      const answers = await Promise.all(runs.map(run => get(`${session}/patches`, { ...query, offset: run[0].offset, limit: run.length })));
      return answers.flatMap(answer => answer.patches).map(file => drawFile(view, diff, file));
    }));
  }
  showFiles('');
  const filter = h('input', { type: 'search', placeholder: 'Filter files', ariaLabel: 'Filter files', oninput: () => showFiles(filter.value) });
  const layout = choice('Layout', { split: 'Side by side', unified: 'Unified' }, sideBySide ? 'split' : 'unified', value => {
    sideBySide = value === 'split';
    showFiles(filter.value);
  });
  return [
    h('div.bar', {}, h('strong', {}, count(diff.files.length, 'file')), h('span.dim.grow', {}, `${diff.from} → ${diff.to ?? 'now'}`), filter, layout),
    lazily(diff.skipped, 50, batch => batch.map(({ path, reason }) => note(`${path} differs too, but cannot be compared (${reason})`))), list,
  ];
}

export async function changes(view) {
  if (!view.row) return note('This session has no point yet.');
  const query = queryOf(view);
  return [
    h('div.bar', {}, choice('Range', ranges, view.range, range => view.update({ range }))),
    view.range === 'compare' && compareForm(view, query),
    await drawDiff(view, query).catch(error => h('p.error', {}, error.message)),
  ];
}
