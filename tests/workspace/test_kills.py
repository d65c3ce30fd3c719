"""Random trees and edits, with SIGKILL during a checkpoint, an undo and a land."""

import contextlib
import functools
import os
import random
import shutil
import signal
import sys
import time
import traceback

import psutil
import pytest

from hi_codex.workspace.checkpoints import stamps
from hi_codex.workspace.checkpoints.diff import Diff
from hi_codex.workspace.checkpoints.store import CheckpointStore
from hi_codex.workspace.checkpoints.undo import undo
from hi_codex.workspace.commits import commit_turn
from hi_codex.workspace.landing import Verdict, land, plan_landing
from hi_codex.workspace.worktrees import create_worktree, discard, plan_worktree
from tests.workspace.support import contents, sh, write

SEEDS = range(int(os.environ.get("RIG_SEEDS", 3)))
NAMES = ["a", "b", "c d", "é", "-x", "l\nf", 'q"\\', "*", os.fsdecode(b"\xfe")]
DATA = [b"", b"one\r\ntwo\n", b"no end", b"\0\xff" * 40_000, b"$Id$\n"]


def edit(chance, root, count, modes=(0o644, 0o755, 0o600, 0o444)):
    for _ in range(count):
        path = root
        for name in chance.choices(NAMES, k=chance.randint(1, 3)):
            if path.is_symlink() or path.is_file():
                path.unlink()
            path.mkdir(exist_ok=True)
            path /= name
        action = chance.choice(["write", "write", "write", "link", "delete", "chmod"])
        if action == "chmod" and path.is_file() and not path.is_symlink():
            path.chmod(chance.choice(modes))
            continue
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        if action == "link":
            path.symlink_to(chance.choice(["a", "..", "./b//", "nowhere"]))
        elif action != "delete":
            path.write_bytes(chance.choice([*DATA, chance.randbytes(50)]))
            path.chmod(chance.choice(modes))


def kill_during(action, event, count, *, with_git=False):
    """Run `action` in a child that is killed just before its `count`-th audit event of one kind.

    An event, unlike a delay, falls at the same step on every machine. Returns whether it came.
    """
    ended, held = os.pipe()
    if not (child := os.fork()):
        seen = []

        def audit(name, details):
            first = f"{name} {details[0]}" if details else name
            if first.startswith(event):
                seen.append(name)
                if len(seen) == count:
                    for git in psutil.Process().children():
                        if with_git:
                            git.kill()
                        os.write(held, b"%d " % git.pid)
                    os.kill(os.getpid(), signal.SIGKILL)

        try:
            sys.addaudithook(audit)
            action()
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    os.close(held)
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    with os.fdopen(ended) as orphans:
        for pid in orphans.read().split():
            await_end(int(pid))
    assert code in (0, -signal.SIGKILL)
    return code != 0


def await_end(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.01)


@pytest.mark.parametrize("seed", SEEDS)
def test_every_byte_can_be_restored_after_kills(work, store, seed):
    chance = random.Random(seed)
    write(work, {".gitattributes": "* text=auto ident\n", "key.env": "secret"})
    edit(chance, work, 40)
    sh(work, "git add -A 2>&1; git commit -qm tree")
    edit(chance, work, 10)

    def take():
        return store.take("run", "turn")

    assert kill_during(take, f"open {work}/", chance.randint(1, 8), with_git=seed % 2)
    before, older = contents(work), take()
    edit(chance, work, 40)
    assert kill_during(take, *chance.choice([("os.rename", 1), (f"open {work}/", 3)]))
    after, diff = contents(work), Diff(store, older, take())

    step = chance.choice(["os.remove", "os.rename", "os.chmod"])
    assert kill_during(lambda: undo(diff), f"{step} {work}/", chance.randint(1, 4))
    for redo in chance.sample([True, False], 2):
        done = undo(diff, redo=redo)
        assert not (done.kept or done.failed or done.not_covered)
        assert contents(work) == (after if redo else before)


def stored(store, checkpoint):
    """As `contents`, of a checkpoint."""
    entries = [one.split(maxsplit=3) for one in store.git.names("ls-tree", "-rz", checkpoint.tree)]
    manifest, blobs = store.manifest(checkpoint), store.contents([one[2] for one in entries])
    return {
        path: os.fsdecode(data) if mode == "120000" else (manifest.mode(path, int(mode, 8)), data)
        for (mode, _, _, path), data in zip(entries, blobs, strict=True)
    }


def test_no_change_is_missed_once_git_checks_the_stamps(folder, monkeypatch):
    """In a large workspace, the files that have not changed lately are left to an index."""
    monkeypatch.setattr(stamps, "MOST_RECENT", 5)
    for seed in SEEDS:
        names = ("one/x", "two/x", "moved/x", "y", "private", "late", "later")
        write(work := folder / f"work{seed}", {name: name[0] for name in names})
        edit(random.Random(seed), work, 200)
        sh(work, "touch -r y one/x two/x; git init -q; git add -A 2>&1")
    time.sleep(3)  # git may compare whole seconds, so newer files are kept out of the index

    for seed in SEEDS:
        chance, work = random.Random(-1 - seed), folder / f"work{seed}"
        store = CheckpointStore(folder / f"store{seed}", work)
        take = functools.partial(store.take, "run", "turn")
        assert kill_during(take, f"os.rename {folder}/store{seed}/status", 1 + seed % 3)
        take()
        index = f"../store{seed}/status/*/{'?' * 8}"
        for script in (
            "cp -p y ../times; printf 4 > y; touch -r ../times y; chmod 600 private",
            "mv one swap; mv two one; mv swap two; mv moved ../moved$$; ln -s ../moved$$ moved",
            *chance.choices(["true", "git add -A 2>&1", "git read-tree --empty"], k=3),
            f"echo 5 > late; printf bad 1<> $(ls {index})",
            f"echo 6 > later; {chance.choice(['rm', 'truncate -s 99'])} {index}",
        ):
            sh(work, script)
            edit(chance, work, 4)
            kill_during(take, "os.rename", chance.randint(1, 6))
            taken = store.take(chance.choice(["run", "run", "other"]), "turn")
            assert stored(store, taken) == contents(work)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_killed_land_happens_whole_or_not_at_all(work, seed):
    chance, modes = random.Random(seed), (0o644, 0o755)
    edit(chance, work / "src", 30, modes)
    sh(work, "git add -A; git commit -qm tree")
    worktree = create_worktree(plan_worktree(work, "run"))
    edit(chance, worktree.workspace / "src", 30, modes)
    commit_turn(worktree, "Work")
    sh(work, "echo moved > a.txt; git commit -qam moved; echo mine > draft")
    before, head, plan = contents(work), sh(work, "git rev-parse HEAD"), plan_landing(worktree)
    merged = contents(worktree.workspace) | {name: before[name] for name in ("a.txt", "draft")}

    def landing():
        return land(worktree, plan, lambda merged: True)

    def landing_while_git_merges():
        def note(frame, event, _):
            if frame.f_code.co_name == "attended" and not frame.f_locals["interruptible"]:
                sys.audit("git is merging")

        sys.settrace(note)
        landing()

    if seed % 3 == 0:
        assert kill_during(landing_while_git_merges, "git is merging", 1)
    else:
        assert kill_during(landing, "subprocess.Popen", chance.randint(1, 10))
        assert (contents(work), sh(work, "git rev-parse HEAD")) == (before, head)
        assert landing().verdict is Verdict.LANDED
    assert contents(work) == merged and sh(work, "git status --short") == "?? draft"
    discard(worktree)
    assert len(sh(work, "git worktree list").splitlines()) == 1
