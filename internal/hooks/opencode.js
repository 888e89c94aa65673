// Written by belay init; belay init opencode --remove deletes it.
// It passes opencode's events to belay, in the form that other agents give their hooks.
import { spawnSync } from "node:child_process";

const command = /*COMMAND*/[];

export const Belay = async ({ client, directory }) => {
  const parents = new Map();

  // A subagent's events belong to the session that started it.
  async function ids(sessionID) {
    let top = sessionID;
    for (;;) {
      if (!parents.has(top)) {
        const session = await client.session.get({ path: { id: top } });
        parents.set(top, session.data?.parentID);
      }
      if (!parents.get(top)) return { session_id: top, agent_id: top === sessionID ? "" : sessionID };
      top = parents.get(top);
    }
  }

  async function transcript(id) {
    const [session, messages] = await Promise.all([client.session.get({ path: { id } }), client.session.messages({ path: { id } })]);
    const last = messages.data.at(-1)?.info;
    const streaming = last?.role === "assistant" && !last.time.completed;
    return [session.data, ...messages.data.slice(0, streaming ? -1 : undefined)];
  }

  // Nothing that goes wrong here may stop the agent.
  async function hook(event, sessionID, fields, withTranscript) {
    try {
      const payload = { hook_event_name: event, cwd: directory, ...(await ids(sessionID)), ...fields };
      if (withTranscript && !payload.agent_id) payload.transcript = await transcript(sessionID);
      const run = spawnSync(command[0], [...command.slice(1), `--pid=${process.pid}`], {
        input: JSON.stringify(payload),
        encoding: "utf8",
        timeout: 60000,
        maxBuffer: 2 ** 28, // A steer has left the queue by the time that it is read here.
      });
      const reply = JSON.parse(run.stdout || "{}");
      if (reply.systemMessage) client.tui.showToast({ body: { message: reply.systemMessage, variant: "warning" } }).catch(() => {});
      return reply.hookSpecificOutput ?? {};
    } catch {
      return {};
    }
  }

  return {
    "chat.message": async ({ sessionID }, { parts }) => {
      const own = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (own.length === 0) return;
      const reply = await hook("UserPromptSubmit", sessionID, { prompt: own.map((part) => part.text).join("\n") }, true);
      if (reply.additionalContext) own.at(-1).text += "\n\n" + reply.additionalContext;
    },
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const reply = await hook("PreToolUse", sessionID, { tool_name: tool, tool_use_id: callID, tool_input: args });
      if (reply.permissionDecision === "deny") throw new Error(reply.permissionDecisionReason);
    },
    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      const exit = result?.metadata?.exit;
      const response = { output: result?.output, exit: exit ?? 0, interrupted: exit === null };
      const reply = await hook("PostToolUse", sessionID, { tool_name: tool, tool_use_id: callID, tool_input: args, tool_response: response });
      if (reply.additionalContext && result) result.output = `${result.output ?? ""}\n\n${reply.additionalContext}`;
    },
    event: async ({ event }) => {
      if (event.type === "session.idle") await hook("Stop", event.properties.sessionID, {}, true);
      if (event.type === "session.compacted") await hook("PostCompact", event.properties.sessionID, {});
    },
  };
};
