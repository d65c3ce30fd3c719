import os
import subprocess
from pathlib import Path


def sh(directory, script):
    """Run a script with plain git, as the user would."""
    done = subprocess.run(["sh", "-ec", script], cwd=directory, capture_output=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors="replace").strip()


def program(path, script="true"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


def write(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data if isinstance(data, bytes) else data.encode())


def contents(root):
    """Each file's mode and bytes, and each link's target, outside `.git`."""
    found = {}
    for at, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name != ".git"]
        for path in (Path(at, name) for name in folders + files if name != ".git"):
            if path.is_symlink():
                found[str(path.relative_to(root))] = os.readlink(path)  # noqa: PTH115 (exact)
            elif path.is_file():
                found[str(path.relative_to(root))] = (path.stat().st_mode, path.read_bytes())
    return found
