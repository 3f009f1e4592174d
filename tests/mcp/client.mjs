// Drives `tabs mcp` with the official SDK, from the folder that TABS_TEST_NODE names.
import assert from "node:assert/strict";
import { execSync } from "node:child_process";
import { createRequire } from "node:module";

const require = createRequire(`${process.env.TABS_TEST_NODE}/`);
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");

const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command: "tabs", args: ["mcp"], env: process.env }));
try {
  const call = async (name, args = {}, fails = false) => {
    const result = await client.callTool({ name, arguments: args });
    assert.equal(Boolean(result.isError), fails, JSON.stringify(result));
    return result.structuredContent;
  };
  const tools = Object.fromEntries((await client.listTools()).tools.map((tool) => [tool.name, tool]));
  assert.ok(tools.promote);
  assert.deepEqual([tools.status.annotations.readOnlyHint, tools.leave.annotations.destructiveHint], [true, true]);
  const tab = await call("enter", { task: "設計" });
  const [number] = (await call("step_next")).numbers;
  assert.equal((await call("role_claim", { name: "writer", ttl: "5m" })).status, "claimed");
  assert.equal((await call("role_claim", { name: "lead" }, true)).holder, "other");
  assert.equal((await call("step_next", { cuont: 2 }, true)).error.kind, "usage");
  assert.equal((await call("role_claim", { name: "brief", ttl: "0s" }, true)).error.kind, "usage");
  await call("reserve", { globs: ["docs"] });
  execSync(`echo mcp > new.txt && git add -A && git commit -qm 'STEP ${number} by MCP'`, { cwd: tab.worktree });
  assert.deepEqual((await call("promote")).paths, ["new.txt"]);
  const [draft] = (await call("draft", { paths: ["README.md"] })).drafts;
  execSync(`echo drafted > '${draft}'`);
  await call("promote", { message: "A draft", paths: [draft] });
  await call("say", { text: "done" });
  assert.deepEqual((await call("inbox")).messages, []);
  const row = (await call("status")).tabs.find((row) => row.id === tab.id);
  assert.deepEqual([row.pid, row.steps, row.roles, row.reservations], [process.pid, [number], ["writer"], ["docs"]]);
  const ran = await call("run", { command: ["sh", "-c", "cat; echo out; exit 4"] });
  assert.deepEqual([ran.exit_code, ran.output, ran.warnings], [4, "out\n", []]);
  execSync("echo unlanded > later.txt", { cwd: tab.worktree });
  assert.match((await call("promote")).warnings[0], /uncommitted: later.txt/);
  assert.equal((await call("leave", {}, true)).error.kind, "refused");
  await call("park");
  await call("unpark");
  assert.equal((await call("leave", { force: true })).id, tab.id);
} finally {
  await client.close();
}
