"""A model on loopback that holds each request until a scenario answers it.

Every prompt carries a label. A request belongs to the last label in it, so that sessions and subagents never mix.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from queue import SimpleQueue
from threading import Thread
from urllib.parse import urlsplit

from apis import ENDPOINTS, Answer, Json, Message

LABEL = re.compile(r"task-\d+-go")
DONE = "That is all."


@dataclass
class Request:
    """What the model was sent."""

    messages: list[Message]
    tools: str
    answer: SimpleQueue[Answer] = field(default_factory=SimpleQueue)

    @property
    def text(self) -> str:
        """Returns all that the model was told, without its own words."""
        return "\n".join(message.text for message in self.messages if not message.from_model)

    @property
    def news(self) -> str:
        """Returns what came after the model's last words: a tool's result, and whatever hooks added."""
        last = max((index for index, message in enumerate(self.messages) if message.from_model), default=-1)
        return "\n".join(message.text for message in self.messages[last + 1 :])


@dataclass
class Task:
    """The requests that one prompt leads to. Once it is done, they are answered without the scenario."""

    label: str
    requests: list[Request] = field(default_factory=list)
    done: bool = False


class Model(ThreadingHTTPServer):
    """The server. It writes each request into the folder `log`."""

    def __init__(self, log: Path) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.log = log
        self.numbers = count(1)
        self.tasks: dict[str, Task] = {}
        Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def new_task(self) -> Task:
        """Makes a task, whose label is to be given as a prompt."""
        task = Task(f"task-{len(self.tasks) + 1}-go")
        self.tasks[task.label] = task
        return task

    def answer(self, request: Request) -> Answer:
        """Waits for the scenario's answer. A request with no tools, as for a title, is not the scenario's concern."""
        labels = LABEL.findall(request.text)
        if not labels or '"name"' not in request.tools:
            return DONE
        task = self.tasks[labels[-1]]
        is_done = task.done
        task.requests.append(request)
        return DONE if is_done else request.answer.get()

    def close(self) -> None:
        """Stops the server, and lets go of the requests that it holds."""
        self.shutdown()
        for task in self.tasks.values():
            for request in task.requests:
                request.answer.put(DONE)
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    """Serves one request."""

    server: Model

    def do_POST(self) -> None:
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = urlsplit(self.path).path
        api = next((api for ending, api in ENDPOINTS.items() if path.endswith(ending)), None)
        if api is None:
            return self.send_error(404)
        (self.server.log / f"request-{next(self.server.numbers):03}.json").write_bytes(raw)
        body: Json = json.loads(raw)
        answer = self.server.answer(Request(api.messages(body), json.dumps(api.tools(body))))
        if body.get("stream") or ":stream" in path:
            self.send("text/event-stream", "".join(map(server_sent_event, api.events(body, answer))))
        else:
            self.send("application/json", json.dumps(api.whole(body, answer)))

    def send(self, content_type: str, text: str) -> None:
        """Sends a response, unless the agent has gone."""
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(text.encode())))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        """Keeps quiet."""


def server_sent_event(event: Json) -> str:
    """Renders one event of a stream."""
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
