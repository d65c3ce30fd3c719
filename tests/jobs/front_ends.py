"""What each front end says of a job that has ended, read as a user or a script would read it."""

import html
import json
import re
from dataclasses import dataclass
from html.parser import HTMLParser
from typing import NamedTuple

from tests.rig.stage import wait_for

LABELS = {
    "verified": "Done and verified",
    "finished": "Done",
    "needs_input": "Needs input",
    "partial": "Partial",
    "spent": "Spent",
    "failed": "Failed",
    "stopped": "Stopped",
}
ID = r"\d{8}-\d{6}-[0-9a-f]+"
ENDING_NOTICES = ("run.completed", "run.failed", "run.stopped", "batch.ended")

_LABEL = re.compile(rf"\b({'|'.join(LABELS.values())})\b", re.I)
_OTHER_WORD = re.compile(r"\bERROR\b|\bgave up\b|\basks\b")
# A tally of tasks ("1 failed") and a reason ("the budget is spent") do not name the outcome.
_NO_LABEL = re.compile(rf"\b\d+ (tasks? )?{_LABEL.pattern}|\bis spent\b|\bwas stopped\b", re.I)
_CLAIMS_VERIFIED = re.compile(r"(?<!not )(?<!no check has )\bverified\b", re.I)
_COMMAND = re.compile(rf"hi-codex [a-z -]*{ID}[^`\n]*")
_CARRIES_ON = re.compile(r"hi-codex (send|retry|--resume|batch --resume) ")
_DELIVERY_SECONDS = 20


class Reading(NamedTuple):
    """A part is None if the front end does not give it, and a list if it gives the wrong ones."""

    label: object
    verified: object
    command: object


@dataclass
class Job:
    """A run or a batch, with the means to reach every front end."""

    project: object
    server: object
    slack: object
    id: str
    is_batch: bool
    printed: object  # the result of the command that supervised it
    expected: Reading

    @property
    def path(self):
        return f"/{'batches' if self.is_batch else 'runs'}/{self.id}"


def notice_data(job):
    notice = _ending_notice(job)
    return _of_fields(notice["data"])


def notice_text(job):
    """The message need not repeat `data.command`, but must not contradict it."""
    notice = _ending_notice(job)
    text = f"{notice['title']}\n{notice['message']}\n{notice['data'].get('command', '')}"
    reading = _of_text(text, job)
    return reading if _LABEL.match(notice["title"]) else reading._replace(label=[notice["title"]])


def closing_lines(job):
    if job.is_batch:
        return _of_text(job.printed.stdout, job)
    # They are the last line that is not indented, and all that follows it.
    block = re.split(r"\n(?=\S)", job.printed.stderr)[-1]
    return _of_text(block, job)._replace(command=[None, *_commands_in(block)][-1])


def show_text(job):
    """It need not tell its reader to type `show`."""
    return _of_text(f"{job.project.hi('show', job.id).stdout}\nhi-codex show {job.id}", job)


def show_json(job):
    return _of_job(json.loads(job.project.hi("show", job.id, "--json").stdout))


def wait(job):
    result = job.project.hi("wait", job.id)
    return _of_text(result.stdout + result.stderr, job)


def report_text(job):
    return _of_text(job.project.hi("report").stdout, job)


def report_json(job):
    """A batch can have several entries, and one of them must have the batch's own command."""
    report = json.loads(job.project.hi("report", "--json").stdout)
    entries = [*report["needsYou"], *report["readyToLand"], *report["finished"]]
    own = [one for one in entries if job.id == one["batch" if job.is_batch else "run"]]
    fitting = [one for one in own if one["command"] == job.expected.command]
    return _of_fields([*fitting, *own, {}][0])


def api(job):
    return _of_job(job.server.api.get(f"/api{job.path}").raise_for_status().json())


def page(job):
    markup = job.server.api.get(job.path).raise_for_status().text
    label = _label_in(_text_of(markup, "outcome"), whole=True)
    verified = label and label == LABELS["verified"]
    return Reading(label, verified, _text_of(markup, "next", tag="code") or None)


def slack_card(job):
    """The card follows the record a moment later."""

    def read():
        cards = [one for one in job.slack.cards() if job.id in json.dumps(one)]
        return _of_text("\n".join(map(_text_of_card, cards)), job)

    wait_for(lambda: read() == job.expected, _DELIVERY_SECONDS)
    return read()


def _ending_notice(job):
    def find():
        endings = (one for one in job.project.stage.notices() if one["type"] in ENDING_NOTICES)
        if job.is_batch:
            return [one for one in endings if one["data"].get("batch") == job.id]
        return [one for one in endings if one["run"].get("id") == job.id]

    assert wait_for(find, _DELIVERY_SECONDS), "The webhook got no notice of the ending."
    (notice,) = find()
    return notice


def _of_fields(fields):
    return Reading(LABELS.get(fields.get("outcome")), fields.get("verified"), fields.get("command"))


def _of_job(detail):
    status = detail.get("job", {})
    reading = _of_fields(status)
    if status.get("label") != reading.label:
        return reading._replace(label=[status.get("outcome"), status.get("label")])
    return reading


def _of_text(text, job):
    """A text may offer further commands, but no second way to carry on with the same work."""
    wanted, commands = job.expected.command, _commands_in(text)
    subject = re.search(ID, wanted)[0]
    rivals = [
        one for one in commands if one != wanted and subject in one and _CARRIES_ON.match(one)
    ]
    command = wanted if wanted in commands and not rivals else commands or None
    return Reading(_label_in(text), bool(_CLAIMS_VERIFIED.search(text)), command)


def _label_in(text, *, whole=False):
    """The first word of an outcome in the text, which must have none of the other words."""
    if others := _OTHER_WORD.findall(text):
        return others
    found = (_LABEL.fullmatch if whole else _LABEL.search)(_NO_LABEL.sub("", text))
    return found[0].capitalize() if found else None


def _commands_in(text):
    return [command.rstrip(". ") for command in _COMMAND.findall(text)]


def _text_of_card(card):
    sections = [block["text"] for block in card["blocks"] if "text" in block]
    footers = [one for b in card["blocks"] if b["type"] == "context" for one in b["elements"]]
    return html.unescape("\n".join(part["text"] for part in (card, *sections, *footers)))


def _text_of(markup, css_class, tag=None):
    """The text of the first element with this class, or an empty one."""
    reader = _ElementReader(css_class, tag)
    reader.feed(markup)
    return " ".join(reader.text.split())


class _ElementReader(HTMLParser):
    def __init__(self, css_class, tag):
        super().__init__()
        self.css_class, self.tag, self.text = css_class, tag, ""
        self.found, self.depth = False, 0

    def handle_starttag(self, tag, attrs):
        classes = (dict(attrs).get("class") or "").split()
        if not self.found and self.css_class in classes and self.tag in (None, tag):
            self.found, self.tag, self.depth = True, tag, 1
        elif self.depth and tag == self.tag:
            self.depth += 1

    def handle_endtag(self, tag):
        if self.depth and tag == self.tag:
            self.depth -= 1

    def handle_data(self, data):
        if self.depth:
            self.text += data


def whole_texts(job):
    """All that each front end shows of the job, by the front end's name."""
    texts = {
        "notice": _ending_notice(job)["message"],
        "closing lines": job.printed.stdout
        if job.is_batch
        else job.printed.stderr.rpartition("Partial")[2],
        "show": job.project.hi("show", job.id).stdout,
        "report": job.project.hi("report").stdout,
        "api": job.server.api.get(f"/api{job.path}").text,
        "page": job.server.api.get(job.path).text,
    }
    cards = [_text_of_card(one) for one in job.slack.cards() if job.id in json.dumps(one)]
    return texts if job.is_batch else texts | {"slack": "\n".join(cards)}
