// Lays out the points of a session and its forks as rows, in the order of belay log.

/**
 * family holds {info, log} for each session, origins first. A row has its point, the parent of its first point (from),
 * its calls, its lane (depth), which lanes pass it by (through), and how it joins its neighbours (top, branch, bottom).
 */
export function layOut(family) {
  const children = new Map(), heads = new Set(family.map(({ log }) => log.head));
  for (const { info, log } of family) {
    for (const point of log.points) {
      const parent = point.parent ?? (children.has(info.fork_of) ? info.fork_of : null);
      children.set(point.id, []);
      if (!children.has(parent)) children.set(parent, []);
      children.get(parent).push(point);
    }
  }
  const rows = [];
  const todo = (children.get(null) ?? []).map(point => ({ point, through: [] })).reverse();
  while (todo.length) {
    const { point: first, through, top, branch } = todo.pop();
    const [only, ...others] = children.get(first.id);
    // A step's two points share a row if nothing sets them apart.
    const paired = only?.parent && !others.length && first.step > 0 && only.step === first.step && only.turn === first.turn &&
      !heads.has(first.id) && !first.label;
    const point = paired ? only : first, next = children.get(point.id);
    const own = next.filter(child => child.session === point.session);
    const main = own.find(child => !child.abandoned) ?? (point.abandoned ? own.at(-1) : undefined);
    const sides = next.filter(child => child !== main);
    // A rewind to a turn's start keeps that point, but takes back its prompt with its steps.
    const rewound = Boolean(point.prompt) && own.some(child => child.turn === point.turn) && main?.turn !== point.turn;
    rows.push({
      point, first, from: first.parent, calls: first.calls ?? [], head: heads.has(point.id), rewound,
      depth: through.length, through, top, branch, bottom: next.length > 0,
    });
    if (main) todo.push({ point: main, through, top: true });
    sides.reverse().forEach((side, i) => todo.push({ point: side, through: [...through, Boolean(main) || i > 0], branch: true }));
  }
  return rows;
}
