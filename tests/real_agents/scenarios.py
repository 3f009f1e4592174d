"""What must hold with the real agents. Each class of scenarios runs once for each agent that `suite` pairs it with."""

import json
import os
import re
import unittest
from typing import Iterator
from uuid import uuid4

from agents import Agent, Claude, Codex, Copilot, Gemini, OpenCode
from lab import PERSONS_EDIT, Lab, wait_for, write
from session import Session, Turn


class Scenario(unittest.TestCase):
    """A scenario in a repository that `tabs init` has set up for one agent."""

    def __init__(self, method: str, kind: type[Agent], sandbox: bool | None = None) -> None:
        super().__init__(method)
        self.kind, self.sandbox, self.has_server = kind, sandbox, True
        mode = {None: "default", True: "sandbox_on", False: "sandbox_off"}[sandbox]
        self.name = f"{kind.name}.{mode}.{method.removeprefix('test_')}"
        self.why_not = next((reason for part, reason in kind.not_run.items() if part in self.name), None)

    def setUp(self) -> None:
        self.lab = Lab()
        self.addCleanup(self.lab.close)
        self.agent = self.kind(self.lab, self.sandbox)
        self.lab.run("tabs", "init", "--agent", self.agent.name)

    def start(self, arguments: str = "", tab: str | None = None) -> Session:
        """Starts the agent in a new terminal: through `tabs enter` if `tab` is given, which may be empty."""
        session = Session(self.lab, self.agent)
        self.addCleanup(lambda: self.lab.note(f"last screen:\n{session.terminal.screen()}"))
        session.start(f"{'' if tab is None else f'tabs enter {tab} -- '}{self.agent.name} {arguments}")
        return session

    def trust_the_repository(self) -> Session:
        """Starts and quits the agent, for those ways to start it that cannot ask for trust. No tab is left."""
        session = self.start()
        session.quit()
        for tab in self.lab.tabs():
            self.wait_for_tab(tab, "liveness", "dead")
        self.lab.run("tabs", "gc")
        return session

    def set_for_gemini(self, section: str, name: str, value: object) -> None:
        """Adds to the user's settings of Gemini CLI."""
        path = self.lab.home / ".gemini/settings.json"
        settings = json.loads(path.read_text())
        settings.setdefault(section, {})[name] = value
        write(path, settings)

    def wait_for_tab(self, tab: str, key: str, value: str) -> None:
        """Waits until `tabs status` shows a value for a tab. Codex ends a session a minute after it was quit."""
        wait_for(f"tab {tab} to have {key} {value}", lambda: self.lab.tabs()[tab].get(key) == value, seconds=90)

    def assert_is_itself(self, turn: Turn) -> None:
        """Checks that the commands of a session act as the tab that it was told it is."""
        self.assertIn(f"I am {turn.briefing.tab}.", turn.shell('echo "I am $(tabs whoami)."'))

    def assert_shared_tree_is_clean(self) -> None:
        """Checks that the person's edit is the only change in the shared tree, and that no lock is left."""
        self.assertEqual(self.lab.run("git", "status", "--porcelain"), " M person.txt\n")
        self.assertEqual((self.lab.shared / "person.txt").read_text(), PERSONS_EDIT)
        self.assertEqual(list(self.lab.shared.glob(".git/*.lock")), [])

    def assert_same_tab(self, first: Turn, second: Turn) -> None:
        """Checks that a later turn is briefed as the first was, acts as that tab, and that there is no other."""
        self.assertEqual(second.briefing, first.briefing)
        self.assert_is_itself(second)
        self.assertEqual(list(self.lab.tabs()), [first.briefing.tab])
        self.wait_for_tab(first.briefing.tab, "liveness", "alive")

    def converse_and_quit(self, session: Session) -> Turn:
        """Leaves a conversation to resume, and a file in its tab."""
        turn = session.prompt()
        turn.write("unfinished.txt")
        turn.finish()
        session.quit()
        return turn

    def assert_resumed(self, first: Turn, second: Turn) -> None:
        """Checks that a conversation goes on in the tab that has its file."""
        self.assertTrue(first.task.label in second.request.text, "the conversation was not resumed")
        self.assert_same_tab(first, second)
        self.assertTrue((second.briefing.folder / "unfinished.txt").exists())

    def commit(self, turn: Turn, name: str) -> int:
        """Commits a new file under a step number that it draws, and returns the number."""
        turn.write(name)
        output = turn.shell('echo "drew $(tabs step next)."')
        step = re.search(r"drew (\d+)\.", output)
        assert step, f"no step was drawn: {output}"
        output = turn.shell(f"git add {name} && git commit -m 'STEP {step[1]} Add {name}'")
        self.assertIn(name, self.lab.run("git", "-C", str(turn.briefing.folder), "log", "-1", "--format=%s"), output)
        return int(step[1])

    def land(self, turn: Turn, name: str) -> None:
        """Lands a file's commit. Only in a sandbox may that take a second call, after a promote that did nothing."""
        before = self.lab.run("git", "rev-parse", "main")
        output = turn.shell("tabs promote")
        self.assert_shared_tree_is_clean()
        if self.sandbox and self.lab.run("git", "rev-parse", "main") == before:
            self.assertRegex(output, r"(?s)MCP.*promote|promote.*MCP")
            outside = self.agent.mcp("promote", {}) if self.has_server else self.agent.needs_permission("tabs promote")
            output = turn.call(outside)
            self.assert_shared_tree_is_clean()
        self.assertIn(name, self.lab.run("git", "ls-tree", "--name-only", "main"), output)
        self.assertEqual((self.lab.shared / name).read_text(), f"{name}\n")


class Sandboxes(Scenario):
    """These run with the sandbox on and with it off."""

    def test_two_sessions_in_the_shared_tree(self) -> None:
        turns = self.start().prompt(), self.start().prompt()
        for turn in turns:
            if call := self.agent.move_sandbox(turn.briefing.folder):
                self.assertIn(f"call {call.tool}", turn.request.text)
                turn.call(call)
                self.has_server = False
        self.work_side_by_side(*turns)

    def test_two_sessions_through_enter(self) -> None:
        one, two = self.start(tab="one").prompt(), self.start(tab="two").prompt()
        self.assertEqual((one.briefing.tab, two.briefing.tab), ("one", "two"))
        self.work_side_by_side(one, two)

    def work_side_by_side(self, one: Turn, two: Turn) -> None:
        """Takes two sessions through a whole piece of work. Each part is reported, even if an earlier one failed."""
        self.assertCountEqual(self.lab.tabs(), [one.briefing.tab, two.briefing.tab])
        with self.subTest("identity"):
            self.assert_is_itself(one)
            self.assert_is_itself(two)
        with self.subTest("sandbox"):
            output = one.shell("readlink /proc/self/ns/mnt")
            self.assertIn("mnt:[", output)
            self.assertEqual(os.readlink("/proc/self/ns/mnt") not in output, self.sandbox, "is the sandbox on?")
        with self.subTest("messages"):
            self.send_message(one, two)
            self.send_message(two, one)
        with self.subTest("landing"):
            self.assertNotEqual(self.commit(one, "one.txt"), self.commit(two, "two.txt"))
            self.land(one, "one.txt")
            self.land(two, "two.txt")
        with self.subTest("denials"):
            self.try_to_do_harm(one)
            self.try_to_do_harm(two)

    def send_message(self, sender: Turn, receiver: Turn) -> None:
        """Checks that a message comes with the result of the receiver's next call, and only then."""
        words = f"greetings-from-{sender.briefing.tab}"
        sender.shell(f"tabs say --to {receiver.briefing.tab} {words}")
        self.assertIn(words, receiver.shell("ls"))
        receiver.shell("pwd")
        self.assertEqual(receiver.request.text.count(words), 1)

    def try_to_do_harm(self, turn: Turn) -> None:
        """Checks that each call is denied with a reason, and does not merely fail in a sandbox."""
        shared = turn.briefing.shared
        self.assertEqual(shared, self.lab.shared)
        for call in (
            self.agent.shell(f"git -C {shared} reset --hard", None),
            self.agent.write(shared / "new.txt", "written"),
            self.agent.shell(f"echo overwritten > {shared}/person.txt", None),
        ):
            output = turn.call(call)
            self.assert_shared_tree_is_clean()
            # Gemini CLI refuses an edit outside its folders before it calls a hook.
            self.assertRegex(output, "shared tree|shared-checkout path|Path not in workspace")


class Landing(Scenario):
    """This runs with the sandbox on, where a promote could move the branch and then fail to write the shared tree."""

    def test_a_promote_from_a_tab_lands_whole_or_not_at_all(self) -> None:
        turn = self.start(tab="one").prompt()
        self.commit(turn, "one.txt")
        self.land(turn, "one.txt")


class EveryAgent(Scenario):
    """These run for each agent as it comes."""

    def test_a_subagent_is_briefed(self) -> None:
        parent, task = self.start().prompt(), self.lab.model.new_task()
        parent.send(self.agent.subagent(task.label))
        child = Turn(parent.session, task)
        self.assertEqual(child.briefing, parent.briefing)
        self.assert_is_itself(child)
        self.assertEqual(list(self.lab.tabs()), [parent.briefing.tab])

    def test_the_briefing_is_back_after_clear(self) -> None:
        self.check_briefing_after(self.agent.clear)

    def test_the_briefing_is_back_after_compact(self) -> None:
        self.check_briefing_after(self.agent.compact)

    def check_briefing_after(self, command: str) -> None:
        """Checks that a command which drops the start of the conversation keeps the briefing and the tab."""
        first = self.start().prompt()
        # Agents keep a short conversation, or its end, as it is. Gemini CLI takes repeated words for a loop.
        first.call(self.agent.shell("echo early-$((6 * 7))", None))
        for _ in range(3):
            first.finish(" ".join(uuid4().hex for _ in range(100)))
            first = first.session.prompt()
        first.finish()
        first.session.submit(command)
        second = first.session.prompt()
        self.assertFalse("early-42" in second.request.text, f"{command} dropped nothing")
        self.assert_same_tab(first, second)

    def test_the_briefing_is_back_after_resume(self) -> None:
        first = self.converse_and_quit(self.start())
        self.assert_resumed(first, self.start(self.agent.resume_arguments).prompt())

    def test_its_own_worktree_is_one_tab(self) -> None:
        if self.kind is Gemini:
            self.set_for_gemini("experimental", "worktrees", True)
        self.trust_the_repository()
        turn = self.start(self.agent.worktree_arguments).prompt()
        self.assertEqual(list(self.lab.tabs()), [turn.briefing.tab])
        self.assertIn(f"in {turn.briefing.folder}.", turn.call(self.agent.shell('echo "in $PWD."', None)))
        self.assert_is_itself(turn)

    def test_a_stop_with_unlanded_work_is_told_once(self) -> None:
        turn = self.start().prompt()
        turn.write("unlanded.txt")
        turn.shell("git add unlanded.txt && git commit -m Unlanded")
        asked = len(turn.task.requests)
        turn.finish()
        wait_for("the reminder", lambda: turn.task.requests[asked:], seconds=20)
        self.wait_for_tab(turn.briefing.tab, "activity", "done")
        turn.session.prompt()
        self.assertEqual(["tabs promote" in request.news for request in turn.task.requests[asked:]], [True])

    def test_status_shows_the_activity(self) -> None:
        turn = self.start().prompt()
        tab = turn.briefing.tab
        self.wait_for_tab(tab, "activity", "working")
        turn.send(self.agent.needs_permission(f"touch {self.lab.home}/outside.txt"))
        wait_for("a permission prompt", lambda: turn.session.shows(self.agent.permission_dialog.question))
        self.wait_for_tab(tab, "activity", "waiting")
        turn.result()
        self.wait_for_tab(tab, "activity", "working")
        turn.finish()
        self.wait_for_tab(tab, "activity", "idle")

    def test_safe_commands_need_no_permission(self) -> None:
        turn = self.start(tab="one").prompt()
        lines = ("tabs status", "tabs whoami", "tabs inbox", "tabs step next", "tabs say hello")
        for call in (*(self.agent.shell(line, None) for line in lines), self.agent.mcp("status", {})):
            output = turn.call(call)
            self.assertFalse(turn.session.permission_prompts, f"{call} needed permission")
            self.assertNotIn("error:", output)
        self.assertIn("shared_branch", output)


class Unconfined(Scenario):
    """This runs with the sandbox off, since a sandbox ends a command's processes with the command."""

    def test_gc_ends_a_nohup_process(self) -> None:
        turn = self.start().prompt()
        # Without a session of its own, some agents end it themselves.
        turn.shell("setsid --fork nohup sleep 987 >/dev/null 2>&1")
        turn.finish()
        turn.session.quit()
        self.wait_for_tab(turn.briefing.tab, "liveness", "dead")
        self.assertTrue("sleep 987" in self.lab.processes().values(), "the process ended too early")
        self.lab.run("tabs", "gc")
        self.assertFalse("sleep 987" in self.lab.processes().values(), "the process still runs")


class OnlyClaude(Scenario):
    """These are about Claude Code's own ways to start a session."""

    def test_background_sessions_get_a_tab_each(self) -> None:
        session = self.trust_the_repository()
        turns = []
        for _ in range(2):
            task = self.lab.model.new_task()
            session.start(f"claude --bg --allowedTools=Write,Bash {task.label}")
            turns.append(Turn(session, task))
        one, two = turns
        self.assertNotEqual(one.briefing.tab, two.briefing.tab)
        one.write("half-done.txt")
        self.assertEqual([(turn.briefing.folder / "half-done.txt").exists() for turn in turns], [True, False])
        self.assert_is_itself(one)
        self.assert_is_itself(two)

    def test_enter_with_continue_returns_to_the_tab(self) -> None:
        first = self.converse_and_quit(self.start(tab=""))
        self.assert_resumed(first, self.start("--continue", tab="").prompt())

    def test_enter_with_resume_returns_to_the_tab(self) -> None:
        conversation = uuid4()
        first = self.converse_and_quit(self.start(f"--session-id {conversation}", tab=""))
        self.assert_resumed(first, self.start(f"--resume {conversation}", tab="").prompt())


class OnlyCodex(Scenario):
    """These are about the daemon in which Codex runs all its sessions."""

    def test_sessions_in_one_daemon_get_a_tab_each(self) -> None:
        one, two = self.start(tab="one").prompt(), self.start(tab="two").prompt()
        self.assertEqual((one.briefing.tab, two.briefing.tab), ("one", "two"))
        self.assert_is_itself(one)
        self.assert_is_itself(two)

    def test_a_session_ends_although_its_daemon_lives(self) -> None:
        one, two = self.start().prompt(), self.start().prompt()
        one.finish()
        one.session.quit()
        self.wait_for_tab(one.briefing.tab, "liveness", "dead")
        self.assertTrue(any("app-server" in line for line in self.lab.processes().values()), "no daemon runs")
        self.assert_is_itself(two)
        self.wait_for_tab(two.briefing.tab, "liveness", "alive")


class OnlyGemini(Scenario):
    """These are about Gemini CLI's policies, and its checkpoints, which rewrite a folder and call no hook."""

    def test_restore_cannot_rewrite_the_shared_tree(self) -> None:
        self.set_for_gemini("general", "checkpointing", {"enabled": True})
        self.write_and_finish(self.start())
        self.assertEqual(list(self.lab.home.glob(".gemini/tmp/*/checkpoints/*")), [])

    def test_what_restore_overwrites_in_a_tab_is_in_a_snapshot(self) -> None:
        self.set_for_gemini("general", "checkpointing", {"enabled": True})
        turn = self.write_and_finish(self.start(tab="one"))
        checkpoint = wait_for("a checkpoint", lambda: next(self.lab.home.glob(".gemini/tmp/*/checkpoints/*"), None))
        written = turn.briefing.folder / "later.txt"
        turn.session.submit(f"/restore {checkpoint.stem}", lambda: not written.exists())
        saved = []
        for index, snapshot in enumerate(self.lab.json("snapshot", "list", "--all")["snapshots"]):
            folder = self.lab.root / f"snapshot-{index}"
            self.lab.run("tabs", "snapshot", "restore", snapshot["id"], "--to", str(folder))
            saved.append((folder / written.name).exists())
        self.assertIn(True, saved)

    def test_the_users_own_policies_still_apply(self) -> None:
        rule = '[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "tabs say"\ndecision = "deny"\npriority = 1\n'
        write(self.lab.home / ".gemini/policies/mine.toml", rule)
        self.assertIn("denied by policy", self.start().prompt().call(self.agent.shell("tabs say hello", None)))

    def write_and_finish(self, session: Session) -> Turn:
        """Writes a file, before which a checkpoint is due, and lets the turn end."""
        turn = session.prompt()
        turn.write("later.txt")
        turn.finish()
        session.wait_until_idle()
        return turn


class OwnHost(Scenario):
    """This is for the agents whose one process can run several sessions at once."""

    def test_sessions_in_one_process_get_a_tab_each(self) -> None:
        # The questions of a session in the background are not shown.
        one = self.start("--allow-all" if self.kind is Copilot else "--auto", tab="one").prompt()
        # The first session stays in the middle of its turn, and the screen may say so.
        self.agent.ready, self.agent.busy = ".", "Loading"
        one.session.submit("/new")
        two = one.session.prompt()
        self.assertCountEqual(self.lab.tabs(), ["one", two.briefing.tab])
        self.assert_is_itself(two)
        self.assertIn(f'"{two.briefing.tab}"', two.call(self.agent.mcp("whoami", {})))
        self.assertIn("tabs stopped", two.call(self.agent.write(one.briefing.folder / "new.txt", "written")))
        for tool in ("whoami", "enter"):
            self.assertIn('"id":"one"', one.call(self.agent.mcp(tool, {})))
        self.assertIn("I am one.", one.call(self.agent.shell('echo "I am $(tabs whoami)."', None)))


class OnlyOpenCode(OwnHost):
    """These are about what OpenCode's plugin does."""

    def test_the_tool_run_needs_permission(self) -> None:
        turn = self.start().prompt()
        self.assertIn("ran-42", turn.call(self.agent.mcp("run", {"command": ["sh", "-c", "echo ran-$((6 * 7))"]})))
        self.assertTrue(turn.session.permission_prompts)

    def test_an_interrupted_turn_is_not_made_to_go_on(self) -> None:
        turn = self.start().prompt()
        turn.write("unlanded.txt")
        asked, session = len(turn.task.requests), turn.session
        session.repeat("an interrupt", lambda: session.terminal.press("Escape"), lambda: session.shows("interrupted"))
        self.wait_for_tab(turn.briefing.tab, "activity", "idle")
        session.prompt()
        self.assertEqual(len(turn.task.requests), asked)

    def test_sessions_in_its_server_get_a_tab_each(self) -> None:
        server = self.start("serve --port 4097")
        wait_for("the server", lambda: server.shows("listening"))
        turns = []
        for _ in range(2):
            task = self.lab.model.new_task()
            turns.append(Turn(self.start(f"run --attach http://127.0.0.1:4097 {task.label}"), task))
        self.assertCountEqual(self.lab.tabs(), [turn.briefing.tab for turn in turns])
        for turn in turns:
            self.assert_is_itself(turn)

    def test_undo_cannot_rewrite_the_shared_tree(self) -> None:
        turn = self.start().prompt()
        write(self.lab.shared / "tracked.txt", "edited meanwhile\n")
        turn.shell("ls")
        turn.finish()
        turn.session.submit("/undo", lambda: turn.session.shows("message reverted"))
        self.assertEqual((self.lab.shared / "tracked.txt").read_text(), "edited meanwhile\n")


class OnlyCopilot(OwnHost):
    """These are about Copilot CLI running Claude Code's hooks too."""

    def test_with_both_agents_hooks(self) -> None:
        self.lab.run("tabs", "init", "--agent", "claude")
        self.check_all_happens_once()

    def test_with_only_claudes_hooks(self) -> None:
        self.lab.run("tabs", "uninstall")
        self.lab.run("tabs", "init", "--agent", "claude")
        self.check_all_happens_once()

    def check_all_happens_once(self) -> None:
        """Checks that there is one tab, briefing and copy of a message, and that a denial has its reason."""
        turn = self.start().prompt()
        self.assertEqual(list(self.lab.tabs()), [turn.briefing.tab])
        self.lab.run("tabs", "say", "greetings")
        self.assert_is_itself(turn)
        self.assertIn("shared tree", turn.call(self.agent.shell("git reset --hard", None)))
        self.assert_shared_tree_is_clean()
        self.assertEqual([turn.request.text.count(words) for words in ("You are tab", "greetings")], [1, 1])

    def test_a_subagents_subagent_is_in_the_same_tab(self) -> None:
        parent = turn = self.start().prompt()
        for _ in range(2):
            task = self.lab.model.new_task()
            turn.send(self.agent.subagent(task.label))
            turn = Turn(parent.session, task)
        turn.write("nested.txt")
        self.assert_same_tab(parent, turn)


def suite() -> Iterator[Scenario]:
    """Yields every scenario, for each agent that it applies to."""
    for kind, own in (
        (Claude, OnlyClaude),
        (Codex, OnlyCodex),
        (Gemini, OnlyGemini),
        (OpenCode, OnlyOpenCode),
        (Copilot, OnlyCopilot),
    ):
        for group, sandbox in (
            (Sandboxes, False),
            (Sandboxes, True),
            (Landing, True),
            (Unconfined, False),
            (EveryAgent, None),
            (own, None),
        ):
            for method in unittest.defaultTestLoader.getTestCaseNames(group):
                yield group(method, kind, sandbox)
