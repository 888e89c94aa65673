// What a session waits for: an approval, an answer, or a way past a failure.

import { button, h, note } from './dom.js';

/** Spells out the characters that could hide or reorder a part of what is approved. */
const visible = text => text.replace(/[^\P{C}\n\t]/gu, character => `\\u{${character.codePointAt(0).toString(16)}}`);

export function waiting(view, request) {
  const isQuestion = request.kind === 'question', label = isQuestion ? 'Your answer' : 'A reason, if you deny it';
  const text = h('textarea', { rows: 1, placeholder: label, ariaLabel: label });
  // The request goes back as it was drawn, so a click cannot settle one that has come since.
  const decide = yes => () => view.change('POST', '/decision', { request, yes, text: text.value });
  return h('article.card.notice', {},
    h('strong', {}, isQuestion ? 'The agent asks' : `May ${request.tool} run?`),
    h('pre', {}, visible(request.text)),
    h('div.bar', {}, text, button(isQuestion ? 'Decline' : 'Deny', decide(false)), button(isQuestion ? 'Answer' : 'Approve', decide(true), { className: 'primary' })),
    !view.fleet && note(`If nothing is running the session, it goes on with belay resume ${view.session}.`));
}

export const failure = (view, reason) => h('article.card.notice', {}, h('strong', {}, 'The last run failed'), h('pre', {}, visible(reason)),
  note(`The turn and the queue are kept. To go on, ${view.fleet ? 'press Resume' : `run belay resume ${view.session}`}.`));
