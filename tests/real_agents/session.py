"""A running agent, seen from both sides: the person at its terminal, and the model behind it."""

import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, TypeVar

from agents import Agent
from apis import Call
from lab import Lab, wait_for
from model import DONE, Request, Task
from terminal import Terminal

T = TypeVar("T")


@dataclass(frozen=True)
class Briefing:
    """What the model was told about its tab."""

    tab: str
    folder: Path
    shared: Path


class Session:
    """The person's side. While it waits, it says yes to each dialog, and keeps those that asked for a permission."""

    def __init__(self, lab: Lab, agent: Agent) -> None:
        self.lab, self.agent = lab, agent
        self.terminal = Terminal(lab)
        self.permission_prompts: list[str] = []

    def wait_for(self, what: str, condition: Callable[[], T | None]) -> T:
        """Waits for a condition that holds while no dialog is open."""
        return wait_for(what, lambda: None if self.answer_dialog() else condition())

    def answer_dialog(self) -> bool:
        """Presses one key towards yes, and says whether a dialog was open."""
        screen = self.terminal.screen()
        for dialog in (*self.agent.trust_dialogs, self.agent.permission_dialog):
            if re.search(dialog.question, screen) and not self.terminal.is_at_shell():
                self.lab.note(f"dialog: {dialog.question}")
                if dialog is self.agent.permission_dialog:
                    self.permission_prompts.append(screen)
                elif not self.terminal.stays(screen):
                    # A dialog that is drawn again while the agent starts forgets its selection.
                    return True
                # A permission's yes comes first, in a list that does not wrap around.
                towards_yes = "Up" if dialog is self.agent.permission_dialog else "Down"
                self.terminal.press("Enter" if re.search(dialog.yes, screen) else towards_yes)
                return True
        return False

    def shows(self, pattern: str) -> bool:
        """Says whether the screen matches a pattern."""
        return re.search(pattern, self.terminal.screen()) is not None

    def start(self, line: str) -> None:
        """Types a command line into the shell."""
        self.lab.note(f"$ {line}")
        wait_for("the shell", self.terminal.is_at_shell)
        self.terminal.type(f"clear; {line}\n")
        wait_for("the command to start", lambda: not self.shows(r"clear; |\Ashell>\Z") or self.shows(r"\n.*shell>\Z"))

    def wait_until_idle(self) -> None:
        """Waits until the agent takes a prompt."""

        def is_idle() -> bool:
            assert not self.terminal.is_at_shell(), f"{self.agent.name} has exited"
            return self.shows(self.agent.ready) and not self.shows(self.agent.busy)

        self.wait_for(f"{self.agent.name} to take a prompt", is_idle)

    def submit(self, text: str, is_taken: Callable[[], object] | None = None) -> None:
        """Types a prompt or a slash command, and presses Enter until it is taken.

        Both steps are repeated, since agents drop keys while they start, and take a quick Enter for part of a paste.
        """
        self.lab.note(f"> {text}")
        typed = rf"(?m)^\W*[>❯›┃]\s+{re.escape(text)}"
        self.wait_until_idle()
        self.repeat(f"{text} to be shown", lambda: self.replace_input(text), lambda: self.shows(typed))
        self.repeat(f"{text} to be taken", lambda: self.terminal.press("Enter"), is_taken or self.input_is_empty)
        if confirmation := self.agent.confirmations.get(text):
            self.wait_for(f"{text} to be done", lambda: self.shows(confirmation))

    def replace_input(self, text: str) -> None:
        """Types text in place of what the input line holds."""
        self.terminal.type(f"\x15{text}")

    def input_is_empty(self) -> bool:
        """Says whether the last input line on the screen holds no slash command."""
        lines = re.findall(r"(?m)^\W*?[>❯›┃]\s+(.*)", self.terminal.screen())
        return bool(lines) and not lines[-1].startswith("/")

    def repeat(self, what: str, act: Callable[[], None], condition: Callable[[], object]) -> None:
        """Acts at once, and again every two seconds until the condition holds."""
        due = 0.0

        def attempt() -> object:
            nonlocal due
            if due and condition():
                return True
            if time.monotonic() > due:
                act()
                due = time.monotonic() + 2
            return False

        self.wait_for(what, attempt)

    def prompt(self) -> "Turn":
        """Gives a prompt, and returns once the model is asked."""
        task = self.lab.model.new_task()
        self.submit(task.label, lambda: task.requests)
        return Turn(self, task)

    def quit(self) -> None:
        """Quits the agent, and waits for the shell."""
        self.submit(self.agent.quit, self.terminal.is_at_shell)


class Turn:
    """The model's side of one prompt. Between two calls the agent waits for the model, so turns can be interleaved."""

    def __init__(self, session: Session, task: Task) -> None:
        self.session, self.task, self.agent = session, task, session.agent
        self.request: Request = session.wait_for(f"the first request of {task.label}", lambda: task.requests)[0]

    @property
    def briefing(self) -> Briefing:
        """Returns the last briefing that the model has, or fails."""

        def last(pattern: str) -> str:
            found: list[str] = re.findall(pattern, self.request.text)
            assert found, f"the model has no briefing: nothing matches {pattern!r}"
            return found[-1]

        folder, shared = last(r"Work only in (\S+) "), last(r"stash or clean in (\S+)")
        return Briefing(last(r"You are tab ([^;]+);"), Path(folder), Path(shared.rstrip(".,;")))

    def send(self, call: Call) -> None:
        """Makes a tool call, and does not wait for its result."""
        self.session.lab.note(f"{self.task.label} calls {call.tool} {call.input}")
        self.request.answer.put(call)

    def result(self) -> str:
        """Waits for the next request, and returns what is new in it."""
        requests = self.task.requests
        self.session.wait_for(f"a tool's result in {self.task.label}", lambda: requests[-1] is not self.request)
        self.request = requests[-1]
        self.session.lab.note(f"{self.task.label} gets {self.request.news}")
        return self.request.news

    def call(self, call: Call) -> str:
        """Makes a tool call, and returns what the model is sent next."""
        self.send(call)
        return self.result()

    def shell(self, line: str) -> str:
        """Runs a shell line in the folder that the briefing names."""
        return self.call(self.agent.shell(line, self.briefing.folder))

    def write(self, name: str) -> str:
        """Makes a file that holds its own name, in the folder that the briefing names."""
        return self.call(self.agent.write(self.briefing.folder / name, name))

    def finish(self, words: str = DONE) -> None:
        """Ends the turn. If the agent asks the model again, it stops again."""
        self.task.done = True
        self.request.answer.put(words)
