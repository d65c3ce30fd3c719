"""What the tests of installs share."""

import json
from pathlib import Path

from hi_codex.codex.hooks import list_hooks
from hi_codex.integrate.installer import InstallPlan
from tests.rig import needs
from tests.rig.stage import wait_for

FILLER = "The work went on. " * 150  # over the 2 KB below which nothing is summarized
RC_FILES = {
    "bash": ".bashrc",
    "zsh": ".zshrc",
    "fish": ".config/fish/config.fish",
    "pwsh": ".config/powershell/Microsoft.PowerShell_profile.ps1",
}


def keep(change, diff):
    return False


def install(feature, changes, overrule=keep):
    InstallPlan.to_enable({feature: changes}, overrule).apply()


def uninstall(feature, overrule=keep):
    InstallPlan.to_disable([feature], overrule).apply()


def snapshot(root):
    """Everything under `root`, but for hi-codex's state."""
    paths = (path for path in root.rglob("*") if ".local" not in path.relative_to(root).parts)
    return {
        path: (path.is_symlink(), path.lstat().st_mode, path.is_file() and path.read_bytes())
        for path in paths
    }


def group(command):
    return {"hooks": [{"type": "command", "command": command}]}


def enable(stage, shell="bash", rc=""):
    needs.program(shell)
    file = stage.home / RC_FILES[shell]
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(rc)
    stage.env |= {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
    result = stage.hi("auto-summary", "--enable", "--yes", "--shell", shell)
    assert result.code == 0, result.stderr


def in_shell(shell, script):
    """A command that runs `script` after the shell's rc file."""
    if shell in ("bash", "zsh"):  # `eval`, as aliases apply only to what is parsed after them
        aliases = "shopt -s expand_aliases; " if shell == "bash" else ""
        return shell, "-c", f'{aliases}. ~/{RC_FILES[shell]}; eval "$0"', script
    return shell, "-c", script


def listed_hooks(stage):
    return list_hooks(str(stage.root / "bin/codex"), stage.codex_home).hooks


def trust_hooks(stage):
    """What Codex stores when the user trusts every hook in /hooks."""
    with (stage.codex_home / "config.toml").open("a") as config:
        for hook in listed_hooks(stage):
            config.write(f"\n[hooks.state.{json.dumps(hook.key)}]\n")
            own, _, of_plugin = hook.current_hash.partition("/")
            config.write(f'trusted_hash = "{own}"\n')
            if of_plugin:
                config.write(f'trusted_content_hash = "{of_plugin}"\n')


def folder(stage):
    return Path(stage.home, ".local/state/hi-codex/integrate/auto-summary")


def settled_log(stage):
    """The log, once every worker has left. A trigger returns only when its worker exists."""
    assert wait_for(lambda: not stage.processes(), 90)
    log = folder(stage) / "debug.log"
    return log.read_text() if log.exists() else ""


def summaries(stage):
    return [notice for notice in stage.notices() if notice["type"] == "summary.ready"]
