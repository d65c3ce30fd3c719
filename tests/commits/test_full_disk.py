"""A landing that runs out of room changes nothing, and works once there is room."""

import pytest

from tests.rig import needs
from tests.run.test_what_lands import ok

# In a mount namespace of its own, the checkout moves to a small disk, which is then nearly filled.
ON_A_SMALL_DISK = """
work=$PWD; mkdir ../disk; mount -t tmpfs -o size=4m small ../disk; cp -a . ../disk/work
mount --bind ../disk/work "$work"; cd "$work"
files() { find . -name .git -prune -o -name miruns -prune -o -print | sort; cksum a gone z; }
before=$(files; git rev-parse HEAD)
cat /dev/zero > ../disk/filler 2> /dev/null || truncate -s "-$1" ../disk/filler
if hi-codex land --yes; then echo "It landed."; exit 1; fi
test "$before" = "$(files; git rev-parse HEAD)"
rm ../disk/filler
test -z "$(git status --short)"
hi-codex land --yes
test -z "$(git status --short)"
wc -c a new/deep/file z; test ! -e gone
"""


@pytest.mark.parametrize("room", ["0", "100K", "500K"])
def test_a_landing_on_a_full_disk_leaves_every_file_whole(project, room):
    needs.program("unshare")
    stage = project({"gone": "old\n", "z": "old\n"})
    work = (
        "rm gone; mkdir -p new/deep; for f in a new/deep/file z; do yes | head -c 300000 > $f; done"
    )
    ok(stage, "--worktree", f"do: {work}")
    result = stage.run("unshare", "-rm", "sh", "-exc", ON_A_SMALL_DISK, "sh", room, seconds=90)
    assert result.code == 0 and "900000 total" in result.stdout, result.stderr
    assert "Traceback" not in result.stderr and "in the way" not in result.stderr
