// The HTTP API. The token is the first part of the page's own path.

const headers = { Authorization: `Bearer ${location.pathname.split('/')[1]}` };

/** Throws an Error that carries the fields of the API's problem. */
export async function send(method, path, body) {
  const response = await fetch(`/api${path}`, { method, headers, body: body && JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.error), answer);
  return answer;
}

export const get = (path, query) => send('GET', query ? `${path}?${new URLSearchParams(query)}` : path);

/** Calls changed on connecting and whenever the session has new events, until signal aborts. EventSource cannot send the token. */
export async function follow(session, signal, changed) {
  while (!signal.aborted) {
    try {
      const response = await fetch(`/api/sessions/${session}/events?new=true`, { headers, signal });
      const reader = response.body.getReader();
      do changed(); while (!(await reader.read()).done);
    } catch {
      // The page's regular refresh reports a server that has gone.
    }
    await new Promise(resolve => setTimeout(resolve, 2000));
  }
}
