"""A group of subcommands whose options may stand before or after the subcommand's name."""

import copy
import itertools
from typing import Any

from typer.core import TyperGroup

from hi_codex.errors import HiCodexError
from hi_codex.text import one_line

_YES = ("--yes", "-y")


class AnyOrderGroup(TyperGroup):
    """A group that finds its subcommand anywhere. A subcommand may be named like `--enable`."""

    def __init__(self, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._options: dict[str, Any] = {}
        self._takers: dict[str, list[str]] = {}  # the subcommands that take each option
        for name, command in self.commands.items():
            for option in (one for one in command.params if one.param_type_name == "option"):
                for spelling in option.opts:
                    self._options[spelling] = option
                    self._takers.setdefault(spelling, []).append(name)
        # The router reads these, to tell `hi-codex --yes handoff --enable` from a goal.
        self.params = [*map(copy.copy, {one.name: one for one in self._options.values()}.values())]
        for option in self.params:
            option.hidden = True  # type: ignore[attr-defined]

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        names: list[str] = []
        options: list[list[str]] = []  # each with its value
        words = iter(args[:end])
        for word in words:
            if word in self.commands or not word.startswith("-"):
                names.append(word)
            elif word in self._options and not self._options[word].is_flag:
                options.append([word, *itertools.islice(words, 1)])
            else:
                options.append([word])
        if len(names) != 1 or names[0] not in self.commands:
            if any(word in ctx.help_option_names for word, *_ in options):
                return super().parse_args(ctx, ["--help"])
            given = f', not "{one_line(" ".join(names))}"' if names else ""
            raise HiCodexError(f"Give one of {', '.join(self.commands)}{given}.")
        kept = [word for option in options if self._fits(option[0], names[0]) for word in option]
        return super().parse_args(ctx, ["--", names[0], *kept, *args[end:]])

    def _fits(self, word: str, name: str) -> bool:
        """Tell whether to pass an option on. Raise if it belongs to another subcommand."""
        spelling = word.partition("=")[0]
        takers = self._takers.get(spelling, [name])
        if name not in takers and spelling not in _YES:  # --yes is harmless where nothing is asked
            raise HiCodexError(f"{spelling} goes with {', '.join(takers)}.")
        return name in takers
