"""Finding known secrets in what is about to be committed, landed or pushed."""

from collections.abc import Sequence
from typing import NamedTuple

from hi_codex.channels import masker, sure_secrets
from hi_codex.config.load import Settings
from hi_codex.masking.fingerprints import Fingerprint, former_secrets, places_of
from hi_codex.masking.variables import spellings
from hi_codex.text import first_of, printable
from hi_codex.workspace.history import holds, new_content
from hi_codex.workspace.worktrees import Worktree

_MOST_NAMED = 6


class Leak(NamedTuple):
    """A secret in a commit. It is masked, and never has the value."""

    path: str | None  # None if the secret is in a file's name or in a commit's message
    origin: str | None  # the variable and its file; None if the value is no longer there


def remember_secrets(worktree: Worktree, settings: Settings) -> None:
    """Note the fingerprints of the present secrets, so that they are known after they move."""
    _known(worktree, settings)


def find_leaks(
    worktree: Worktree, settings: Settings, tip: str, accepted: Sequence[str]
) -> list[Leak]:
    """Search the commit or tree `tip`. What the `accepted` commits hold already is no leak."""
    present, former = _known(worktree, settings)
    if not (present or former):
        return []
    git, found = worktree.project_git(), dict[tuple[str | None, str], None]()
    for path, text in new_content(git, tip, accepted):
        values = [value for value in present if value in text]
        values += [text[slice(*place)] for one in former for place in places_of(one, text)]
        found |= dict.fromkeys((path, value) for value in values)
    new = {value for value in {value for _, value in found} if not holds(git, accepted, value)}
    mask = masker(settings) if new else str

    def shown(path: str) -> str:
        for value in new:  # the masker may have forgotten it
            path = path.replace(value, "***")
        return mask(printable(path))

    leaks = (
        Leak(path and shown(path), present.get(value)) for path, value in found if value in new
    )
    return list(dict.fromkeys(leaks))


def describe(leaks: Sequence[Leak]) -> list[str]:
    """Say in a sentence each where the secrets are."""
    sentences = [
        f"{leak.path or 'The name of a file or the message of a commit'} holds "
        + (f"the value of {leak.origin}." if leak.origin else "a secret that this project has had.")
        for leak in leaks
    ]
    return list(first_of(sentences, _MOST_NAMED))


def _known(worktree: Worktree, settings: Settings) -> tuple[dict[str, str], set[Fingerprint]]:
    """Return the origin of each spelling of a present secret, and the former secrets."""
    secrets = sure_secrets(settings)
    present = {
        form: printable(f"{secret.name} from {secret.source}")
        for secret in secrets
        for form in spellings(secret.value)
    }
    # The masker's own list, under the project's name, has the doubtful secrets too.
    key = worktree.project_git().directory / ".git"
    return present, former_secrets(key, (secret.value for secret in secrets))
