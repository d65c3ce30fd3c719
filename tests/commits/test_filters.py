"""Our commits go through the user's filters, as the user wrote them, and in the sandbox."""

import json
from pathlib import Path

import pytest

from tests.rig import needs
from tests.run.test_what_lands import in_diff, land, obedient, ok, sh
from tests.workspace.support import write

REDACTING = {".gitattributes": "*.cfg filter=redact\n", "redact.sh": "sed 's/=.*/=REDACTED/'\n"}


@pytest.mark.parametrize(
    "meddling",
    ["true", "echo cat > redact.sh", "rm .gitattributes", "echo '* -filter' >> .gitattributes"],
)
def test_a_clean_filter_applies_whatever_the_agent_does_to_it(project, meddling):
    stage = project(REDACTING)
    sh(stage, "git config filter.redact.clean 'sh redact.sh'")
    ok(stage, "--worktree", f'do: echo key=real > "it\'s 100%f.cfg"; {meddling}')
    ok(stage, "land", "--yes")
    assert sh(stage, 'git show "HEAD:it\'s 100%f.cfg"') == "key=REDACTED"
    assert "key=real" not in sh(stage, "git log -p --format=")


def test_a_filter_is_confined_and_gets_the_path_but_not_our_secrets(project):
    stage = project(REDACTING)
    command = 'touch ~/escaped; cat; echo %f 100%% "$CODEX_WEBHOOK_URL"'
    assert stage.run("git", "config", "filter.redact.clean", command).code == 0
    ok(stage, "--worktree", "do: echo one > 'a $b.cfg'")
    branch = stage.record()["worktree"]["branch"]
    assert sh(stage, f"git show '{branch}:a $b.cfg'") == "one\na $b.cfg 100%"
    assert not (stage.home / "escaped").exists()


def test_a_file_is_not_committed_as_it_is_when_its_filter_fails(project):
    stage = project(REDACTING)
    sh(stage, "git config filter.redact.clean 'echo No key here >&2; exit 3'")
    result = stage.hi("--worktree", "do: echo key=real > a.cfg")
    assert result.code == 1 and "No key here" in result.stderr and "a.cfg" in result.stderr
    assert "bubblewrap" not in result.stderr
    assert sh(stage, "git log --all --format=%h -- a.cfg") == ""


def encrypt(stage):
    needs.program("git-crypt")
    write(stage.workspace, {".gitattributes": "*.key filter=git-crypt\n", "old.key": "plain\n"})
    sh(stage, "git-crypt init; git add -A; git commit -qm keys")


def test_git_crypt_from_the_start_of_a_run_to_a_merge(project):
    stage = project()
    encrypt(stage)
    check = "grep -q plain old.key"
    ok(stage, "--worktree", "--until", check, "do: cp old.key new.key; echo more >> old.key")
    sh(stage, "git commit -qm moved --allow-empty")
    assert in_diff(stage) == land(stage) == ["new.key", "old.key"]
    assert sh(stage, "cat new.key old.key; git status --short") == "plain\nplain\nmore"
    for name in ("new.key", "old.key"):
        assert sh(stage, f"git cat-file blob HEAD:{name} | head -c 9 | tail -c 8") == "GITCRYPT"
    ok(stage, "discard", "--yes")
    assert not list(stage.home.glob(".local/state/hi-codex/filters/*"))


def test_git_crypt_in_a_batch(project):
    stage = project({"plan.md": "- [ ] do: cp old.key new.key\n"}, obedient())
    encrypt(stage)
    ok(stage, "batch", "plan.md", "--until", "grep -q plain old.key")
    assert land(stage) == ["new.key"] and sh(stage, "cat new.key") == "plain"
    assert "plain" not in sh(stage, "git cat-file blob HEAD:new.key")


def test_nbstripout_keeps_a_notebooks_output_out_of_the_commit(project):
    needs.program("nbstripout")
    output = {"output_type": "stream", "name": "stdout", "text": ["private rows"]}
    cell = {"cell_type": "code", "metadata": {}, "source": ["rows()"], "execution_count": 1}
    notebook = {"nbformat": 4, "nbformat_minor": 2, "metadata": {}}
    stage = project({"draft": json.dumps(notebook | {"cells": [cell | {"outputs": [output]}]})})
    sh(stage, "nbstripout --install; cp draft old.ipynb; git add -A; git commit -qm notebook")
    ok(stage, "--worktree", "--until", "true", "do: cp draft new.ipynb; cp draft old.ipynb")
    assert "private" in Path(stage.record()["worktree"]["path"], "new.ipynb").read_text()
    assert stage.record()["verified"] and in_diff(stage) == land(stage) == ["new.ipynb"]
    [landed] = json.loads(sh(stage, "git show HEAD:new.ipynb"))["cells"]
    assert (landed["source"], landed["outputs"]) == (["rows()"], [])
