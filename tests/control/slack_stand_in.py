"""Slack's Web API and Socket Mode on loopback, as far as hi-codex uses them."""

import base64
import contextlib
import hashlib
import itertools
import json
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.control.support import eventually
from tests.rig.request_body import read_body

CHANNEL, OWNER, STRANGER = "C0RUNS", "U0OWNER", "U0STRANGER"
BOT_TOKEN, APP_TOKEN = "-".join(["xoxb", "1" * 12, "bot"]), "-".join(["xapp", "1", "2" * 12])
_TEXT, _CLOSE, _PING, _PONG = 1, 8, 9, 10
_HANDSHAKE = "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"  # RFC 6455
_counter = itertools.count(1)


def timestamp():
    return f"{int(time.time())}.{next(_counter):06}"


def click(card, label, user=OWNER):
    (button,) = [one for one in buttons(card) if one["text"]["text"] == label]
    return block_action(card, button, user)


def typed_into(card, text):
    (box,) = [block for block in card["blocks"] if block["type"] == "input"]
    assert box["dispatch_action"]  # or Slack would tell the app nothing
    return block_action(card, box["element"] | {"block_id": box["block_id"], "value": text}, OWNER)


def block_action(card, action, user=OWNER):
    return {
        "type": "block_actions",
        "user": {"id": user},
        "channel": {"id": CHANNEL},
        "container": {"type": "message", "message_ts": card["ts"]},
        "actions": [action | {"action_ts": timestamp()}],
    }


def reply(card, text, user=OWNER, **more):
    event = {"type": "message", "user": user, "channel": CHANNEL, "text": text, "ts": timestamp()}
    return {"type": "event_callback", "event": event | {"thread_ts": card["ts"]} | more}


def buttons(card):
    return [one for b in card["blocks"] if b["type"] == "actions" for one in b["elements"]]


class SlackStandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.messages = {}  # by ts, as they read now
        self.whispers, self.acknowledged, self.sockets = [], [], []
        self.errors = {}  # by method
        self._writing = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def cards(self):
        return [one for one in list(self.messages.values()) if "thread_ts" not in one]

    def card(self, words):
        """The run's message, once it says `words`."""
        return eventually(lambda: [one for one in self.cards() if words in one["text"]])[-1]

    def thread(self, card):
        return [one for one in list(self.messages.values()) if one.get("thread_ts") == card["ts"]]

    def deliver(self, payload):
        """Send an envelope, and wait for its acknowledgement."""
        kind = "events_api" if "event" in payload else "interactive"
        name = f"envelope-{next(_counter)}"
        self.push({"type": kind, "envelope_id": name, "payload": payload})
        eventually(lambda: name in self.acknowledged)

    def ask(self, payload):
        """Deliver, and return what its sender is told."""
        before = len(self.whispers)
        self.deliver(payload)
        return eventually(lambda: self.whispers[before:])[0]

    def push(self, message):
        self.write(eventually(lambda: self.sockets)[-1], _TEXT, json.dumps(message).encode())

    def reset_connection(self):
        connection = eventually(lambda: self.sockets)[-1]
        self.write(connection, _CLOSE, struct.pack("!H", 1001))
        with contextlib.suppress(OSError):  # a quick client has already closed it
            connection.shutdown(socket.SHUT_RDWR)

    def write(self, connection, opcode, data):
        size = bytes([len(data)]) if len(data) < 126 else struct.pack("!BH", 126, len(data))
        with self._writing:
            connection.sendall(bytes([0x80 | opcode]) + size + data)

    def answer(self, method, token, fields):
        if token != (APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN):
            return {"ok": False, "error": "invalid_auth"}
        if method in self.errors:
            return {"ok": False, "error": self.errors[method]}
        match method:
            case "apps.connections.open":
                return {"ok": True, "url": f"ws://{self.address}/socket?ticket=1"}
            case "chat.postMessage":
                ts = timestamp()
                self.messages[ts] = fields | {"ts": ts}
                return {"ok": True, "channel": fields["channel"], "ts": ts}
            case "chat.update" if fields["ts"] in self.messages:
                self.messages[fields["ts"]] = self.messages[fields["ts"]] | fields
            case "chat.update":
                return {"ok": False, "error": "message_not_found"}
            case "chat.postEphemeral":
                self.whispers.append(fields)
            case _:  # any other would need a scope that the manifest lacks
                return {"ok": False, "error": "missing_scope"}
        return {"ok": True}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        if (body := read_body(self)) is None:
            return
        token = self.headers["authorization"].removeprefix("Bearer ")
        answer = self.server.answer(self.path.rpartition("/")[2], token, json.loads(body or "{}"))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_GET(self):
        digest = hashlib.sha1((self.headers["sec-websocket-key"] + _HANDSHAKE).encode()).digest()
        self.send_response(101)
        self.send_header("sec-websocket-accept", base64.b64encode(digest).decode())
        self.end_headers()
        with contextlib.suppress(OSError, ValueError):
            self.server.write(self.connection, _TEXT, b'{"type": "hello"}')
            self.server.sockets.append(self.connection)
            while True:
                opcode, data = self._frame()
                if opcode == _PING:
                    self.server.write(self.connection, _PONG, data)
                elif opcode == _TEXT:
                    self.server.acknowledged.append(json.loads(data)["envelope_id"])

    def _frame(self):
        first, second = self.rfile.read(2)
        size = int.from_bytes(self.rfile.read(2)) if second & 127 == 126 else second & 127
        mask = itertools.cycle(self.rfile.read(4))
        return first & 15, bytes(byte ^ next(mask) for byte in self.rfile.read(size))
