"""What a person should know before leaving a detached run or batch alone."""

import sys

from hi_codex.channels import reaches_user
from hi_codex.ci import in_ci
from hi_codex.cli.output import warn
from hi_codex.config.load import Settings
from hi_codex.process import sleep


def warn_before_leaving(settings: Settings) -> None:
    """Call this once the job has started, since it may wait for the desktop to answer."""
    if in_ci():
        return
    if not reaches_user(settings):
        warn(
            "No channel reaches you here, so nothing will tell you when this ends or needs you. "
            "`hi-codex init` adds one for later runs."
        )
    is_in_doubt = sys.platform == "linux" and settings.config.keep_awake and sleep.can_sleep()
    if is_in_doubt and not sleep.try_keeping_awake():
        warn(sleep.CANNOT_KEEP_AWAKE)
