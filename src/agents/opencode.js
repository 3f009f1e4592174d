// Written by `tabs init`, which replaces this file.
//
// OpenCode has plugins instead of hooks. This one calls `tabs hook` for OpenCode's events, as other agents do.
import { spawn } from "node:child_process";

const SETTINGS = {};

// OpenCode goes by the last rule that matches. Ours come first, so that the user's stay in force.
const before = (ours, theirs = {}) => {
  const rules = typeof theirs === "string" ? { "*": theirs } : theirs;
  return { ...Object.fromEntries(Object.entries(ours).filter(([key]) => !(key in rules))), ...rules };
};

export const Tabs = async ({ client, directory }) => {
  // These go by the id of a session. A subagent's root is the session that a person prompts.
  const roots = new Map();
  const prompts = new Map();
  const reminded = new Set();

  const rootOf = async (id) => {
    if (!roots.has(id)) {
      const parent = (await client.session.get({ path: { id } })).data?.parentID;
      roots.set(id, parent ? await rootOf(parent) : id);
    }
    return roots.get(id);
  };

  // Returns the hook's answer. A hook that fails has no objection, and only exit status 2 denies a call.
  const hook = async (name, id, fields = {}) => {
    const [{ command, timeout, matcher }] = SETTINGS.hooks[name];
    if (matcher && !new RegExp(`^(${matcher})$`).test(fields.tool_name)) return {};
    const root = await rootOf(id);
    const payload = { hook_event_name: name, cwd: directory, session_id: root, agent_id: root === id ? undefined : id };
    return new Promise((resolve) => {
      const options = { shell: true, cwd: directory, timeout: timeout * 1000, stdio: ["pipe", "pipe", "ignore"] };
      const child = spawn(command, options);
      let output = "";
      child.on("error", () => resolve({}));
      child.stdout.setEncoding("utf8").on("data", (chunk) => (output += chunk));
      child.stdin.on("error", () => {}).end(JSON.stringify({ ...payload, ...fields }));
      child.on("close", (code) => {
        let answer = {};
        try {
          answer = JSON.parse(output);
        } catch {}
        resolve({ ...answer, denied: code === 2 });
      });
    });
  };

  const stop = async (id) => {
    const isRepeat = reminded.delete(id);
    // A session also goes idle after an interrupt or an error. Only one that the model ended may be made to go on.
    const last = (await client.session.messages({ path: { id }, query: { limit: 1 } })).data?.at(-1)?.info;
    const event = last?.finish === "stop" && !last.error ? "Stop" : "Interrupt";
    const { reason } = await hook(event, id, { stop_hook_active: isRepeat });
    if (!reason) return;
    reminded.add(id);
    // A prompt that names no agent would leave plan mode.
    const { agent, model } = prompts.get(id);
    await client.session.promptAsync({ path: { id }, body: { agent, model, parts: [{ type: "text", text: reason }] } });
  };

  return {
    config: async (config) => {
      if (!SETTINGS.server) return;
      config.mcp = { tabs: { type: "local", command: SETTINGS.server }, ...config.mcp };
      config.permission = before(SETTINGS.tools, config.permission);
      const external_directory = before(SETTINGS.folders, config.permission.external_directory);
      config.permission = before({ external_directory }, config.permission);
      config.permission.external_directory = external_directory;
      config.snapshot ??= SETTINGS.snapshot;
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const start = (await rootOf(sessionID)) === sessionID ? "SessionStart" : "SubagentStart";
      const event = prompts.has(sessionID) ? "UserPromptSubmit" : start;
      prompts.set(sessionID, message);
      const { text } = await hook(event, sessionID);
      // Parts are sorted by id, and this one is to come last.
      const id = `${parts.at(-1)?.id ?? `prt_${message.id}`}t`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    "shell.env": async ({ sessionID }, { env }) => {
      if (sessionID) env.OPENCODE_SESSION_ID = await rootOf(sessionID);
    },
    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      const answer = await hook("PreToolUse", sessionID, { tool_name: tool, tool_input: args });
      if (answer.denied) throw new Error(answer.reason ?? "tabs stopped this call");
      Object.assign(args, answer.input);
    },
    "tool.execute.after": async ({ sessionID }, result) => {
      // A text that cannot be passed on must not be asked for, since its messages would count as read.
      const { text } = result ? await hook("PostToolUse", sessionID) : {};
      if (!text) return;
      if (Array.isArray(result.content)) result.content.push({ type: "text", text });
      else result.output += `\n\n${text}`;
    },
    event: async ({ event: { type, properties } }) => {
      const id = properties?.sessionID;
      if (type === "permission.asked" || type === "question.asked") await hook("PermissionRequest", id);
      if (roots.get(id) !== id || !prompts.has(id)) return;
      if (type === "session.compacted") await hook("PostCompact", id);
      if (type === "session.idle") await stop(id);
    },
    dispose: async () => {
      await Promise.all([...new Set(roots.values())].map((id) => hook("SessionEnd", id)));
    },
  };
};
