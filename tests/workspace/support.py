import subprocess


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
