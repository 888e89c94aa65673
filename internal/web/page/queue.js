// The Queue view.

import { editPrompt } from './actions.js';
import { button, h, lazily, note } from './dom.js';

// One element for the page's life, so that a draft outlasts a redraw.
const draft = h('textarea', { rows: 2, placeholder: 'A prompt for this session', ariaLabel: 'New prompt' });
// Each wording has a key of its own, so neither a double click nor a second try after a lost answer adds it twice.
let key;
draft.oninput = () => key = crypto.getRandomValues(new Uint32Array(4)).join('-');

function drawPrompt(view, prompt, place) {
  const path = `/queue/${prompt.id}`;
  return h('article.card.bar', {},
    prompt.delivery === 'steer' && h('span.tag.warning', {}, 'steer'),
    h('div.words.grow', {}, prompt.text, prompt.attachments && note(`Attached: ${prompt.attachments.join(', ')}`)),
    place > 1 && button('Move up', () => view.change('POST', `${path}/move`, { place: place - 1 })),
    place > 0 && button('Edit', () => editPrompt(view, prompt)),
    button('Remove', () => view.change('DELETE', path)));
}

export function queue(view) {
  const { prompts, discarded, paused } = view.queue;
  const add = steer => async () => {
    const sent = { text: draft.value, steer, key };
    if (await view.change('POST', '/queue', sent) && key === sent.key) draft.value = '';
  };
  return [
    h('div.bar', {}, draft, button('Queue', add(false)), button('Steer', add(true), { title: 'Join the running turn' })),
    paused && note('The queue is paused. Adding or editing a prompt ends the pause.'),
    !prompts.length && note('The queue is empty.'),
    lazily(prompts, 100, (batch, offset) => batch.map((prompt, i) => drawPrompt(view, prompt, offset + i + 1))),
    discarded.length > 0 && [
      h('div.bar', {}, h('strong.grow', {}, 'Discarded by an abort'), button('Bring back', () => view.change('POST', '/queue/restore'))),
      lazily(discarded, 100, batch => batch.map(prompt => drawPrompt(view, prompt, 0))),
    ],
  ];
}
