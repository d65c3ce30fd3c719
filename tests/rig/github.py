"""A stand-in for GitHub, which the real `gh` reaches through its `http_unix_socket` setting.

Each repository is a real bare one, so a pull request's commit is whatever was pushed. The answers
follow GitHub's OpenAPI description, but have only the fields that matter here.
"""

import contextlib
import hashlib
import itertools
import json
import re
import socketserver
import subprocess
import threading
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import pytest

from tests.rig import needs

NAME = "acme/shop"
PEOPLE = {"owner": "OWNER", "member": "MEMBER", "helper": "COLLABORATOR", "stranger": "CONTRIBUTOR"}


class Refusal(Exception):
    """Its arguments are an HTTP status, a body and any headers."""


def invalid(**error):
    return Refusal(422, {"message": "Validation Failed", "errors": [error]})


def not_found():
    return Refusal(404, {"message": "Not Found"})


class GitHubStandIn(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, folder, home):
        """Serve from `folder`, and point the `gh` and the git of `home` there."""
        needs.program("gh")
        super().__init__(str(folder / "github.sock"), _Handler)
        self.folder, self.home, self.lock = folder, home, threading.RLock()
        self.repositories, self.issues, self.pulls, self.comments = {}, {}, {}, {}
        self.requests = []  # the method and the path of each
        self.ci = lambda pull, commit: {"test": "success"}  # a conclusion, or (that, its log)
        self.statuses = []
        self.before = lambda method, path: None  # it may raise a `Refusal`
        self.after = lambda method, path: None  # the same, once the request has had its effect
        self._ids, self._job_ids, self._logs = itertools.count(1000), {}, {}
        config = home / ".config/gh"
        config.mkdir(parents=True)
        (config / "config.yml").write_text(f"version: 1\nhttp_unix_socket: {self.server_address}\n")
        account = "github.com:\n  user: owner\n  oauth_token: made-up\n"
        (config / "hosts.yml").write_text(
            f"{account}  users:\n    owner:\n      oauth_token: made-up\n"
        )
        self.environment = {"GH_CONFIG_DIR": str(config), "GH_TELEMETRY": "0"}

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add_repository(self, name=NAME, *, can_push=True):
        """Make a repository, and return its address. Any but the first is a fork of the first."""
        path, address = self.folder / f"{name}.git", f"https://github.com/{name}.git"
        subprocess.run(["git", "init", "-q", "--bare", path], check=True)
        with (self.home / ".gitconfig").open("a") as config:
            config.write(f'[url "file://{path}"]\npushInsteadOf = {address}\n')
        fork = {"source": {"full_name": NAME}} if name != NAME else {}
        self.repositories[name] = {"full_name": name, "permissions": {"push": can_push}, **fork}
        return address

    def git(self, *arguments, name=NAME):
        command = ["git", "-C", self.folder / f"{name}.git", *arguments]
        return subprocess.run(command, capture_output=True, text=True).stdout.strip()

    def add_issue(self, title, body="", by="owner", labels=(), **fields):
        number = len(self.issues) + 1
        self.issues[number] = self._written(body, by) | {
            "number": number,
            "title": title,
            "state": "open",
            "html_url": f"https://github.com/{NAME}/issues/{number}",
            "labels": [{"name": label} for label in labels],
            **fields,
        }
        return number

    def comment(self, number, body, by="owner", kind="issues/comments", **fields):
        """`kind` may also be `pulls/reviews` or `pulls/comments`, which is one on a line."""
        written = self._written(body, by) | fields
        self.comments.setdefault((kind, number), []).append(written)
        return written["id"]

    def head_of(self, pull):
        owner, _, branch = pull["head"]["label"].partition(":")
        return self.git("rev-parse", "-q", "--verify", f"refs/heads/{branch}", name=f"{owner}/shop")

    def file(self, pull, path):
        return self.git("show", f"{self.head_of(pull)}:{path}")

    def _written(self, body, by):
        who = {"user": {"login": by}, "author_association": PEOPLE[by]}
        return {"id": next(self._ids), "body": body or None, **who}

    def answer(self, method, path, query, sent):
        if path == "/graphql":
            return self._graphql(sent)
        if found := re.fullmatch(r"/logs/(\d+)", path):
            return self._logs[int(found[1])].encode()
        found = re.fullmatch(r"/repos/([^/]+/[^/]+)/?(.*)", path)
        if not found or found[1] not in self.repositories:
            raise not_found()
        match method, *found[2].split("/"):
            case "GET", "":
                return self.repositories[found[1]]
            case "GET", "branches", *parts if self._has_branch("/".join(parts)):
                return {"name": "/".join(parts)}
            case "GET", "issues":
                wanted = {"name": query["labels"]}
                listed = [
                    self._issue(n) for n, one in self.issues.items() if wanted in one["labels"]
                ]
                return _in_state(listed if query.get("direction") == "asc" else listed[::-1], query)
            case "GET", "issues", number if int(number) in self.issues:
                return self._issue(int(number))
            case "GET", "issues" | "pulls" as of, number, "comments" | "reviews" as kind:
                return self.comments.get((f"{of}/{kind}", int(number)), [])
            case "GET", "pulls":
                pulls = [self._pull(number) for number in reversed(self.pulls)]
                head = query.get("head")
                return _in_state([p for p in pulls if head in (None, p["head"]["label"])], query)
            case "POST", "pulls":
                return self._open(sent)
            case "GET" | "PATCH", "pulls", number:
                self.pulls[int(number)].update(sent)
                return self._pull(int(number))
            case "GET", "commits", commit, "check-runs":
                runs = self._check_runs(commit)
                return {"total_count": len(runs), "check_runs": runs}
            case "GET", "commits", _, "status":  # with no status at all, GitHub says "pending"
                return {"state": "pending", "statuses": self.statuses}
            case "GET", "actions", "jobs", job, "logs" if int(job) in self._logs:
                raise Refusal(302, b"", {"Location": f"https://logs.example.invalid/logs/{job}"})
        raise not_found()

    def _graphql(self, sent):
        if "markPullRequestReadyForReview" in sent["query"]:
            self.pulls[int(sent["variables"]["id"].removeprefix("PR_"))]["draft"] = False
            return {"data": {"markPullRequestReadyForReview": {"clientMutationId": None}}}
        name = "{owner}/{name}".format(**sent["variables"])
        return {"data": {"repository": {"url": f"https://github.com/{name}"}}}

    def _has_branch(self, branch):
        return self.git("rev-parse", "-q", "--verify", f"refs/heads/{branch}")

    def _issue(self, number):
        count = len(self.comments.get(("issues/comments", number), []))
        return self.issues[number] | {"comments": count}

    def _pull(self, number):
        pull = self.pulls[number]
        if pull["state"] == "open":
            pull["head"]["sha"] = self.head_of(pull)
        return pull

    def _open(self, sent):
        head = {"label": sent["head"] if ":" in sent["head"] else f"acme:{sent['head']}"}
        if not self.head_of({"head": head}):
            raise invalid(resource="PullRequest", field="head", code="invalid")
        if not self._has_branch(sent["base"]):
            raise invalid(resource="PullRequest", field="base", code="invalid")
        if any(p["head"]["label"] == head["label"] for p in _in_state(self.pulls.values(), {})):
            raise invalid(
                code="custom", message=f"A pull request already exists for {head['label']}."
            )
        number = self.add_issue(sent["title"], sent["body"], pull_request={"merged_at": None})
        self.pulls[number] = {key: self.issues[number][key] for key in _SHARED} | {
            "node_id": f"PR_{number}",
            "html_url": f"https://github.com/{NAME}/pull/{number}",
            "head": head,
            "base": {"ref": sent["base"]},
            "draft": sent.get("draft", False),
            "merged_at": None,
        }
        return self._pull(number)

    def _check_runs(self, commit):
        pull = next(one for one in self.pulls.values() if one["head"]["sha"] == commit)
        runs = []
        for name, result in self.ci(pull, commit).items():
            conclusion, log = result if isinstance(result, tuple) else (result, None)
            job = self._job_ids.setdefault((commit, name), next(self._ids))
            self._logs |= {job: log} if log else {}
            runs.append(
                {
                    "id": job,
                    "name": name,
                    "status": "completed" if conclusion else "in_progress",
                    "conclusion": conclusion,
                    "output": {"title": None, "summary": None, "text": None},
                    "app": {"slug": "github-actions"},
                }
            )
        return runs


_SHARED = ("id", "number", "title", "body", "state", "user", "author_association")


def _in_state(items, query):
    return [one for one in items if query.get("state", "open") in ("all", one["state"])]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        server, address = self.server, urlsplit(self.path)
        path, query = unquote(address.path), dict(parse_qsl(address.query))
        sent = json.loads(self._body() or "{}")
        status, headers = 201 if (self.command, path[-6:]) == ("POST", "/pulls") else 200, {}
        try:
            server.requests.append((self.command, path))
            server.before(self.command, path)
            if self.headers["Host"] == "api.github.com" and not self.headers["Authorization"]:
                raise Refusal(401, {"message": "Requires authentication"})
            with server.lock:
                body = server.answer(self.command, path, query, sent)
                body = _page(body, path, query, headers) if isinstance(body, list) else body
            server.after(self.command, path)
        except Refusal as refusal:
            status, body, headers = (*refusal.args, {})[:3]
        self._reply(status, body, headers)

    do_POST = do_PATCH = do_PUT = do_DELETE = do_GET

    def _body(self):
        if self.headers["Transfer-Encoding"] != "chunked":  # as gh sends what it reads from stdin
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return data

    def _reply(self, status, body, headers):
        kind = "text/plain" if isinstance(body, bytes) else "application/json; charset=utf-8"
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        tag = f'W/"{hashlib.sha256(data).hexdigest()}"'
        if (self.command, status, self.headers["If-None-Match"]) == ("GET", 200, tag):
            status, data, headers = 304, b"", {}
        with contextlib.suppress(OSError):
            self.send_response(status)
            usual = {"Content-Type": kind, "Content-Length": len(data), "ETag": tag}
            for name, value in (usual | headers).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)


def _page(items, path, query, headers):
    size, page = min(100, int(query.get("per_page", 30))), int(query.get("page", 1))
    if len(items) > page * size:
        following = urlencode(query | {"page": page + 1})
        headers["Link"] = f'<https://api.github.com{path}?{following}>; rel="next"'
    return items[(page - 1) * size : page * size]


@pytest.fixture
def connect():
    """`connect(stage)` gives a stage the stand-in as its remote `origin`, and returns that."""
    with contextlib.ExitStack() as stack:

        def make(stage):
            stand_in = stack.enter_context(GitHubStandIn(stage.root, stage.home))
            stage.env |= stand_in.environment
            script = f"git remote add origin {stand_in.add_repository()}; git push -q origin HEAD"
            assert stage.run("sh", "-ec", script).code == 0
            return stand_in

        yield make
