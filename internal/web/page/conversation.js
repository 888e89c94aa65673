// The Conversation view: the latest messages up to a point, and earlier ones on request.

import { get } from './api.js';
import { button, count, fill, h, mainArgument, note } from './dom.js';

const messagesAtOnce = 60;

function drawMessage({ role, text, notice, failed, calls = [], attachments = [] }) {
  const kind = notice ? 'notice' : ['user', 'tool'].find(known => known === role) ?? '';
  return h(`article.card.${kind}`, {},
    h('h3', {}, notice ? 'belay' : role, failed && h('span.tag.warning', {}, 'failed')),
    text && h('div.words', {}, text),
    attachments.map(name => note(`Attached: ${name}`)),
    calls.map(call => h('pre', {}, h('strong', {}, call.tool), ' ', call.tool === 'bash' ? mainArgument(call.input) : call.input)));
}

export async function conversation({ row }) {
  if (!row) return note('This session has no point yet.');
  const list = h('div');
  async function show(last) {
    const { point, total, messages } = await get(`/sessions/${row.point.session}/conversation`, { point: row.point.id, last });
    fill(list,
      total > last && button(`Show earlier messages (${count(total - last, 'more message')})`, () => show(last * 2), { className: 'more' }),
      !total && note('Nothing had been said yet.'), messages.map(drawMessage),
      point.prompt && [note('The turn’s prompt comes after this point:'), drawMessage({ role: 'user', text: point.prompt })]);
  }
  await show(messagesAtOnce);
  return list;
}
