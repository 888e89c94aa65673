// The Effects view: the ledger of external calls.

import { button, h, lazily, mainArgument, note } from './dom.js';

/** Reports whether an effect happened, or may have, on a line that the session has left. */
export const outlived = effect => Boolean(effect.abandoned) && ['done', 'unknown'].includes(effect.state);

function drawEffect(view, effect) {
  const amend = (action, body) => () => view.change('POST', `/effects/${encodeURIComponent(`${effect.key}@${effect.point}`)}/${action}`, body);
  return h(`article.card.${outlived(effect) ? 'outlived' : ''}`, {},
    h('div.bar', {}, h('strong', {}, effect.tool), h('span.tag', {}, effect.allowed ? 'allowed' : effect.state),
      outlived(effect) && h('span.tag.warning', {}, 'outlived a rewind'),
      h('span.dim.grow', {}, effect.point, effect.time && ` · ${new Date(effect.time).toLocaleString()}`),
      effect.state === 'unknown' && [button('It happened', amend('resolve', { state: 'done' })), button('It failed', amend('resolve', { state: 'failed' }))],
      ['held', 'dry-run'].includes(effect.state) && !effect.allowed && button('Allow', amend('allow'))),
    h('pre', {}, mainArgument(effect.input)), effect.result && h('div.words.dim', {}, effect.result));
}

export function effects(view) {
  if (!view.effects.length) return note('This session has done nothing outside the workspace.');
  return [note('What tools did outside the workspace, the latest first. No rewind undoes it.'),
    lazily(view.effects.toReversed(), 50, batch => batch.map(effect => drawEffect(view, effect)))];
}
