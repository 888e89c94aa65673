// The page's state, and what keeps it current.

import { abort, fork, pick, rewind, undo } from './actions.js';
import { follow, get, send } from './api.js';
import { changes } from './changes.js';
import { conversation } from './conversation.js';
import { $, count, fill, h, note } from './dom.js';
import { effects, outlived } from './effects.js';
import { queue } from './queue.js';
import { summary, timeline } from './timeline.js';
import { layOut } from './tree.js';
import { failure, waiting } from './waiting.js';

const panels = { changes, conversation, effects, queue };

const view = {
  sessions: [], rows: [], effects: [], queue: { prompts: [], discarded: [] }, tab: 'changes', range: 'turn',
  // point is the chosen point's id. While it is unset, the page follows the session's head.
  session: undefined, point: undefined, row: undefined,
  // The ends of a comparison. Without a target it ends at the chosen point.
  base: undefined, target: undefined,
  // A fleet runs its sessions itself.
  fleet: false,
  // Counts the operations made here, after which the files must be compared again.
  operations: 0,

  update(change) {
    Object.assign(view, change);
    draw();
  },
  /** Sends a request about the session, and reports whether it succeeded. */
  change: (method, path, body) => send(method, `/sessions/${view.session}${path}`, body).then(() => (report(), refresh(), true), report),
  moved(head) {
    if (head) Object.assign(view, { session: head.split('/')[0], point: undefined });
    view.operations++;
    refresh();
  },
};

const report = error => fill($('status'), error?.message);

const showTimeline = timeline(({ point }, compare) => {
  const ends = compare ? { base: view.row?.point.id, range: 'compare', tab: 'changes' } : {};
  const elsewhere = point.session !== view.session;
  view.update({ session: point.session, point: point.id, target: undefined, ...ends });
  if (elsewhere) refresh();
});

const baseName = dir => dir.split(/[\\/]/).at(-1);

const info = name => view.sessions.find(session => session.name === name);

/** Lists a session's first ancestor and all the forks that stem from that, each after its origin. */
function familyOf(session) {
  const origin = ({ fork_of }) => info(fork_of?.split('/')[0]);
  const line = new Set([session]);
  for (const member of line) if (origin(member)) line.add(origin(member));
  const family = new Set([[...line].at(-1)]);
  for (const member of family) view.sessions.filter(other => origin(other) === member).forEach(other => family.add(other));
  return [...family].map(member => member.name);
}

let logs = new Map();

async function load() {
  const { dir, sessions } = await get('/sessions');
  Object.assign(view, { sessions, fleet: !dir });
  const session = info(view.session) ?? sessions[0];
  document.title = `belay · ${baseName(dir) || 'fleet'}`;
  view.session = session?.name;
  if (!session) return;
  const path = `/sessions/${session.name}`;
  const [family, ledger, prompts] = await Promise.all([
    Promise.all(familyOf(session).map(async name => {
      const known = logs.get(name), stamp = JSON.stringify(info(name));
      return known?.stamp === stamp ? known : { stamp, info: info(name), log: await get(`/sessions/${name}/log`) };
    })),
    get(`${path}/effects`), get(`${path}/queue`),
  ]);
  if (family.length !== logs.size || family.some(member => member !== logs.get(member.info.name))) view.rows = layOut(family);
  logs = new Map(family.map(member => [member.info.name, member]));
  Object.assign(view, { effects: ledger.effects, queue: prompts });
  listen(session.name);
}

let loading = false, stale = false, lost = false;

/** Loads and draws. Calls that arrive meanwhile make one more round between them. */
async function refresh() {
  stale = true;
  if (loading) return;
  for (loading = true; stale; await new Promise(resolve => setTimeout(resolve, 100))) {
    stale = false;
    try {
      await load();
      if (lost) report();
      lost = false;
      draw();
    } catch (error) {
      lost = true;
      report(error.code ? error : new Error(`${view.fleet ? 'The fleet' : 'belay ui'} does not answer`));
    }
  }
  loading = false;
}

let stream;

function listen(session) {
  if (stream?.session === session) return;
  stream?.abort();
  stream = Object.assign(new AbortController(), { session });
  follow(session, stream.signal, refresh);
}

const drawn = new Map();

/** Reports whether a part of the page must be drawn again, since what it shows has changed. */
function differs(part, ...inputs) {
  const key = JSON.stringify(inputs);
  return drawn.get(part) !== key && Boolean(drawn.set(part, key));
}

function draw() {
  const session = info(view.session), rowOf = id => view.rows.find(row => row.point.id === id || row.first.id === id);
  const row = view.row = rowOf(view.point) ?? rowOf(session?.head), point = row?.point;
  showTimeline(view.rows, row, view.range === 'compare' ? view.base : undefined);
  const names = view.sessions.map(({ name, state }) => [name, state === 'idle' ? name : `${name} (${state})`]);
  if (differs('sessions', names)) fill($('sessions'), names.map(([value, text]) => h('option', { value }, text)));
  $('sessions').value = view.session;
  Object.assign($('dir'), { textContent: baseName(session?.dir ?? ''), title: session?.dir ?? '' });
  if (differs('point', point)) {
    fill($('title'), row ? summary(row).slice(0, 300) : 'Nothing recorded yet');
    const tokens = row ? Object.values(row.first.tokens).reduce((a, b) => a + b) : 0;
    fill($('facts'), point && [point.id, point.label, new Date(point.time).toLocaleString(), point.branch?.replace('refs/heads/', ''),
      tokens && count(tokens, 'token'), point.abandoned && 'on an abandoned line'].filter(Boolean).join(' · '));
  }
  $('rewind').disabled = $('fork').disabled = !row;
  $('undo').disabled = $('sessions').disabled = !session;
  $('pick').hidden = !session?.fork_of;
  $('abort').hidden = !session?.agent || ['idle', 'moved'].includes(session.state);
  $('resume').hidden = !view.fleet || session?.state === 'moved' || !(session?.paused || session?.state === 'unfinished');
  if (differs('failure', view.session, session?.failure)) fill($('failure'), session?.failure && failure(view, session.failure));
  if (differs('waiting', view.session, session?.waiting)) fill($('waiting'), session?.waiting && waiting(view, session.waiting));
  fill($('effects-count'), String(view.effects.length || ''));
  $('effects-count').classList.toggle('warning', view.effects.some(outlived));
  fill($('queue-count'), String(view.queue.prompts.length || ''));
  for (const tab of $('tabs').children) tab.ariaCurrent = tab.dataset.tab === view.tab;
  drawPanel();
}

let latest = 0;

async function drawPanel() {
  const { tab, row, range, base, target, operations } = view, panel = $('panel');
  const shows = { changes: [row?.point.id, range, base, target, operations], conversation: row?.point.id, effects: view.effects, queue: view.queue };
  if (!differs('panel', view.session, tab, shows[tab])) return;
  const turn = ++latest;
  panel.ariaBusy = true;
  await new Promise(resolve => setTimeout(resolve, 40)); // A held arrow key asks for no diff on its way.
  if (turn !== latest) return;
  let content = note(view.fleet ? 'Start with belay-fleet push, or POST /api/sessions.' : 'Start with belay run, belay checkpoint, or belay init for another agent.');
  try {
    if (view.session) content = await panels[tab](view);
  } catch (error) {
    content = h('p.error', {}, error.message);
  }
  if (turn !== latest) return;
  const focused = panel.contains(document.activeElement) && document.activeElement;
  fill(panel, content);
  // The keyboard keeps its place: on the same control, or on its successor.
  if (focused) [focused, ...panel.querySelectorAll('button')].find(c => c.isConnected && c.textContent === focused.textContent)?.focus();
  if (tab !== 'queue') panel.scrollTop = tab === 'conversation' ? panel.scrollHeight : 0;
  panel.ariaBusy = false;
}

for (const [id, action] of Object.entries({ rewind, fork, pick, abort })) $(id).onclick = () => action(view);
$('resume').onclick = () => view.change('POST', '/resume');
$('undo').onclick = () => undo(view).catch(report);
for (const tab of $('tabs').children) tab.onclick = () => view.update({ tab: tab.dataset.tab });
$('sessions').onchange = event => {
  Object.assign(view, { session: event.target.value, point: undefined, base: undefined, target: undefined });
  refresh();
};
$('theme').onclick = () => {
  const style = document.documentElement.style;
  const dark = style.colorScheme ? style.colorScheme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  style.colorScheme = dark ? 'light' : 'dark';
};

document.onkeydown = event => {
  if (event.ctrlKey || event.metaKey || event.altKey || $('dialog').open || event.target.matches('input, textarea, select')) return;
  const control = { r: $('rewind'), f: $('fork'), p: $('pick'), u: $('undo') }[event.key] ?? $('tabs').children[event.key - 1];
  if (event.key === 'm') view.update({ base: view.row?.point.id, target: undefined, range: 'compare', tab: 'changes' });
  if (!control || control.hidden) return;
  event.preventDefault();
  control.click();
};

$('timeline').focus();
refresh();
setInterval(() => document.hidden || refresh(), 3000); // New sessions, and work in a fork, send this one no event.
