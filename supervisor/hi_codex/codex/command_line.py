"""What kind of session a `codex` command line starts. The shell wrapper waits for this import."""

import os

_OTHER_COMMANDS = {
    *("a", "agents", "app", "app-server", "apply", "archive", "cloud", "completion", "debug"),
    *("delete", "doctor", "exec-server", "features", "help", "login", "logout", "mcp"),
    *("mcp-server", "migrate-nfs-db", "migrate-rollouts", "plugin", "queue", "remote-control"),
    *("sandbox", "unarchive", "update"),
}
_NO_LOCAL_SESSION = {"-h", "--help", "-V", "--version", "--ephemeral", "--cloud", "--remote"}
_TAKE_VALUE = {
    *("-a", "-C", "-c", "-i", "-m", "-o", "-p", "-s", "--add-dir", "--ask-for-approval", "--base"),
    *("--cd", "--color", "--commit", "--config", "--disable", "--enable", "--env", "--image"),
    *("--local-provider", "--model", "--output-last-message", "--output-schema", "--profile"),
    *("--remote", "--remote-auth-token-env", "--sandbox", "--title"),
}


def read_launch(words: tuple[str, ...]) -> tuple[str, str, str, str] | None:
    """Return the directory, `exec` or `tui`, `new` or `resume`, and the session that is named.

    Return None for a command line that starts no session on this machine.
    """
    flags: dict[str, str] = {}
    plain: list[str] = []
    rest = iter(words)
    for word in rest:
        if word == "--":
            break
        if word.startswith("-") and word != "-":
            name, _, value = word.partition("=") if word[1] == "-" else (word[:2], "", word[2:])
            flags[name] = value.removeprefix("=") or (next(rest, "") if name in _TAKE_VALUE else "")
        else:
            plain.append(word)
    command, subcommand, target = [*plain, "", "", ""][:3]
    if command in _OTHER_COMMANDS or flags.keys() & _NO_LOCAL_SESSION:
        return None
    if command in ("exec", "e") and subcommand == "help":
        return None
    interface = "exec" if command in ("exec", "e", "review") else "tui"
    directory = os.path.realpath(flags.get("-C") or flags.get("--cd") or ".")
    if command == "resume":
        target = subcommand
    elif not (command in ("exec", "e") and subcommand == "resume"):
        return directory, interface, "new", ""
    is_id = [len(part) for part in target.split("-")] == [8, 4, 4, 4, 12]
    return directory, interface, "resume", target if is_id else ""
