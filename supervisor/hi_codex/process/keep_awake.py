"""A helper that keeps the machine awake until its input closes.

It is a process of its own because wakepy starts programs by name, such as `caffeinate` and
`plasmashell`, and so must be given a PATH without the agent's folders.
"""

import sys

from wakepy import keep


def main() -> None:
    with keep.running(on_fail="pass"):
        sys.stdin.buffer.read()
