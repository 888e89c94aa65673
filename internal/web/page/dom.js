// Building blocks. Nothing here parses markup: a string always becomes a text node.

export const $ = id => document.getElementById(id);

const present = children => children.flat(Infinity).filter(Boolean);

/** Makes an element from "tag.class.class", its properties and its children. Children that are false or empty are dropped. */
export function h(name, properties, ...children) {
  const [tag, ...classes] = name.split('.');
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes.filter(Boolean));
  element.append(...present(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...present(children));

export const button = (text, onclick, properties) => h('button', { type: 'button', onclick, ...properties }, text);

export const note = text => h('p.note', {}, text);

export const count = (n, noun) => `${n.toLocaleString('en')} ${noun}${n === 1 ? '' : 's'}`;

export const statusMark = status => h(`span.mark.${status}`, { title: status }, status[0].toUpperCase());

/** A row of buttons of which one is pressed. options maps each value to its label. */
export function choice(label, options, chosen, choose) {
  const buttons = Object.entries(options).map(([value, text]) => button(text, event => {
    for (const other of buttons) other.ariaPressed = other === event.currentTarget;
    choose(value);
  }, { ariaPressed: value === chosen }));
  return h('div.choice', { role: 'group', ariaLabel: label }, buttons);
}

/** Draws items a batch at a time, as the reader nears the end. draw(batch, offset) may be asynchronous. */
export function lazily(items, size, draw) {
  const end = h('div.end'), list = h('div', {}, end);
  let offset = 0;
  const observer = new IntersectionObserver(entries => entries.at(-1).isIntersecting && more(), { scrollMargin: '600px' });
  async function more() {
    observer.disconnect();
    try {
      end.before(...await draw(items.slice(offset, offset + size), offset));
    } catch (error) {
      return end.replaceWith(h('p.error', {}, error.message));
    }
    if ((offset += size) < items.length) observer.observe(end);
  }
  if (items.length) more();
  return list;
}

/** Picks out what says most about a call. Any other input stands for itself. */
export function mainArgument(input) {
  try {
    const { command, pattern, path, file_path } = JSON.parse(input);
    return [command, pattern, path, file_path].find(value => typeof value === 'string') ?? input;
  } catch {
    return input;
  }
}
