// The dialogs that change something. Each shows what it would do before it offers to do it.

import { get, send } from './api.js';
import { $, button, choice, count, fill, h, lazily, mainArgument, note, statusMark } from './dom.js';

const dialog = $('dialog');

/** Shows a dialog, and returns its confirming button. That is disabled while confirm runs, and an error is shown in place. */
function open(title, content, verb, confirm) {
  const failure = h('p.error', { role: 'alert' }), go = verb && h('button.primary', {}, verb);
  async function onsubmit(event) {
    event.preventDefault();
    go.disabled = true;
    await confirm().catch(error => fill(failure, error.message));
    go.disabled = false;
  }
  fill(dialog, h('form', { onsubmit }, h('h2', { id: 'dialog-title' }, title), h('div.content', {}, content), failure,
    h('div.buttons', {}, button(verb ? 'Cancel' : 'Close', () => dialog.close()), go)));
  if (!dialog.open) dialog.showModal();
  dialog.querySelector('input:not([type]), textarea, .buttons button').focus();
  return go;
}

const section = (title, items, draw) => items?.length > 0 &&
  [h('h3', {}, title), lazily(items, 100, batch => batch.map(item => h('div.item', {}, draw(item))))];

const pathNote = ({ path, reason }) => [h('span.path', {}, path), h('span.dim', {}, reason)];

const shellWord = word => /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

function describe(result, done) {
  return [
    result.warnings?.map(warning => h('p.caution', {}, warning)),
    result.files?.length === 0 && note(done ? 'No file changed.' : 'No file would change.'),
    section(`${count(result.files?.length ?? 0, 'file')}${result.dir ? ` in ${result.dir}` : ''}`, result.files,
      file => [statusMark(file.status), h('span.path', {}, file.path), file.inferred && h('span.dim', {}, 'inferred from timing')]),
    section('Lost', result.lost, pathNote),
    section('Split from their hard links', result.split_links, pathNote),
    section('Kept as they are', result.kept, pathNote),
    section('Not touched', result.skipped, pathNote),
    section('Not copied', result.missing, pathNote),
    section('Cannot be taken back', result.effects, effect => [h('span.tag.warning', {}, effect.tool), h('span.path', {}, mainArgument(effect.input))]),
    result.staged && note('What is staged in git changes too.'),
    result.head && note(`The conversation ${done ? 'is now' : 'would be'} at ${result.head}.`),
    done && result.resume && [h('h3', {}, 'To carry on'),
      h('pre', {}, result.resume_dir && `cd ${shellWord(result.resume_dir)} && `, result.resume.map(shellWord).join(' '))],
    note(result.saved ? 'Undo takes this back.' : ''),
  ];
}

/** Previews an operation as a dry run. controls(amend) draws its options; amend changes the request and previews it again. */
function preview(view, { title, verb, past, path, body = {}, controls }) {
  const shown = h('div', { id: 'preview' });
  const go = open(title, [controls?.(amend), shown], verb, async () => {
    const result = await send('POST', path, body);
    open(past, describe(result, true));
    view.moved(result.head);
  });
  async function amend(change) {
    const asked = body = { ...body, ...change };
    go.disabled = true;
    fill(shown, note('Working out what would change…'));
    try {
      const result = await send('POST', path, { ...asked, dry_run: true });
      if (asked !== body) return;
      fill(shown, describe(result, false));
      go.disabled = false;
    } catch (error) {
      if (asked !== body) return;
      fill(shown, h('p.error', {}, error.message), error.conflicts && h('div.bar', {},
        button('Leave those files as they are', () => amend({ keep: error.conflicts.map(conflict => conflict.path) })),
        button('Give up my side, after saving it', () => amend({ force: true }))));
    }
  }
  amend();
}

export function rewind(view) {
  const { id, session } = view.row.point;
  preview(view, {
    title: `Rewind to ${id}`, verb: 'Rewind', past: `Rewound to ${id}`, path: `/sessions/${session}/rewind`, body: { point: id },
    controls: amend => choice('What goes back', { both: 'Code and chat', code: 'Code only', chat: 'Chat only' }, 'both', scope => amend({ scope })),
  });
}

export const restore = (view, point, path) => preview(view, {
  title: `Restore a file as it was at ${point}`, verb: 'Restore', past: 'Restored', path: `/sessions/${view.session}/restore`, body: { point, paths: [path] },
});

export const pick = view => preview(view, {
  title: `Pick the changes of ${view.session}`, verb: 'Pick', past: `Picked ${view.session}`, path: `/sessions/${view.session}/pick`,
});

export async function undo(view) {
  const path = `/sessions/${view.session}/undo`, { points } = await get(path);
  const options = points.map(saved => h('option', { value: saved.number }, `${saved.number}: ${saved.before} (${saved.state})`));
  if (!options.length) return open('Undo', note('Nothing has been rewound, restored or picked in this directory.'));
  preview(view, {
    title: 'Undo', verb: 'Undo', past: 'Undone', path,
    controls: amend => h('select', { ariaLabel: 'What to undo', onchange: event => amend({ number: +event.target.value }) },
      h('option', { value: 0 }, 'The latest that has not been undone'), options),
  });
}

export function fork(view) {
  const { id, session } = view.row.point;
  const name = h('input', { required: true, maxLength: 40 }), chat = h('input', { type: 'checkbox' });
  open(`Fork from ${id}`, [
    note(`The new session gets the conversation and the files of ${id} in a directory of its own, and an empty ledger. Nothing reaches the original until you pick it.`),
    h('label.bar', {}, 'Name', name), !view.fleet && h('label.bar', {}, chat, 'Only the conversation; share this directory'),
  ], 'Fork', async () => {
    const result = await send('POST', `/sessions/${session}/fork`, { point: id, name: name.value, chat: chat.checked });
    open(`Forked as ${result.session}`, [result.dir && h('pre', {}, result.dir), describe(result, true)]);
    view.moved(result.head);
  });
}

export function abort(view) {
  const { session } = view;
  open(`Abort the turn of ${session}`, note('Its tool is stopped, and its changes so far stay. If the queue started the turn, ' +
    'the rest of the queue is discarded; the Queue tab brings that back.'), 'Abort', async () => {
    await send('POST', `/sessions/${session}/abort`);
    dialog.close();
    view.moved();
  });
}

export function editPrompt(view, prompt) {
  const text = h('textarea', { rows: 6, value: prompt.text, ariaLabel: 'Prompt' });
  open('Edit the prompt', h('div.bar', {}, text), 'Save', async () => {
    await send('PUT', `/sessions/${view.session}/queue/${prompt.id}`, { text: text.value });
    dialog.close();
  });
}
