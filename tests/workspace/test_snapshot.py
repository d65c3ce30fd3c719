import subprocess

import msgspec
import pytest

from hi_codex.workspace.snapshot import Snapshot, changes_between, take_snapshot

START = "mkdir sub; echo 1 > sub/kept; echo 1 > old; echo log > .gitignore; git add .; commit"


def shell(directory, script):
    commit = "commit() { git -c user.name=T -c user.email=t@example.invalid commit -qam work; }"
    subprocess.run(["sh", "-ec", f"{commit}\n{script}"], cwd=directory, check=True)


@pytest.mark.parametrize(
    ("earlier", "work", "expected"),
    [
        (
            START,
            "echo 2 > old; echo 1 > 'new 文'; touch log",
            {"old": "changed", "new 文": "added"},
        ),
        (START, "git mv old new; commit", {"old": "deleted", "new": "added"}),
        (START, "touch tmp; git add tmp; commit; rm tmp", {}),
        (START, "echo 2 > old; commit; echo 1 > old", {}),
        (START, "touch tmp; git add -N tmp; rm tmp", {}),
        (f"{START}; git init -q lib; echo 1 > lib/f", "echo 2 > lib/f", {"lib/": "changed"}),
        (START, "chmod +x old; ln -s nowhere link", {"old": "changed", "link": "added"}),
        (START, "git rm -q --cached old", {"old": "changed"}),
        (START, r"touch $(printf 'bad\377'); git add .; commit", {"bad\ufffd": "added"}),
        (f"{START}; echo 2 > old; touch mine", "git add .; commit", {}),
        (f"{START}; echo 2 > old", "echo 3 > old", {"old": "changed"}),
        (f"{START}; echo 2 > old", "git checkout -q old", {"old": "changed"}),
        (
            f"{START}; rm old; touch mine",
            "echo 5 > old; rm mine",
            {"old": "added", "mine": "deleted"},
        ),
        ("mkdir sub; touch mine", "touch first; git add .; commit", {"first": "added"}),
    ],
)
def test_only_what_the_work_changed_is_listed(tmp_path, earlier, work, expected):
    shell(tmp_path, f"git init -q; {earlier}")
    workspace = tmp_path / "sub"
    before = msgspec.json.decode(msgspec.json.encode(take_snapshot(workspace)), type=Snapshot)
    shell(tmp_path, work)
    changes = changes_between(workspace, before, take_snapshot(workspace))
    assert {change.path: change.kind for change in changes} == expected


def test_there_is_no_snapshot_outside_a_repository(tmp_path):
    assert take_snapshot(tmp_path) is None
