"""A command's `--help`: its options in sentences, and under headings if it has many."""

from typing import Any

from typer.core import TyperCommand

_MOST_UNGROUPED = 22
_HEADINGS = {
    "When the work is done": "--until --check-first --protect --review --on-question",
    "Where it runs": "--detach --worktree --cd --config",
    "GitHub": "--issue --label --pr",
    "Limits": "--max-time --max-cost --max-tokens --max-turns --task-time --task-tokens --reserve",
    "Faults and long runs": "--max-wait --patience --fallback-model --relay",
    "Resuming": "--resume --run --session --followup",
    "Passed to Codex": "--model --sandbox -c --profile --add-dir --image",
    "Output": "--once --verbose --quiet --json --help",
}
_HEADING_OF = {name: heading for heading, names in _HEADINGS.items() for name in names.split()}


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = (one for one in self.params if one.param_type_name == "argument")
        return ["[OPTIONS]", *filter(None, (one.metavar for one in arguments))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        parameters = self.get_params(ctx)
        headings = _HEADING_OF if len(parameters) > _MOST_UNGROUPED else {}
        sections: dict[str, list[tuple[str, str]]] = {
            heading: [] for heading in ("Arguments", "Options", *_HEADINGS)
        }
        for one in parameters:
            if record := one.get_help_record(ctx):
                plain = "Arguments" if one.param_type_name == "argument" else "Options"
                heading = headings.get(max(one.opts, key=len), plain)
                sections[heading].append((record[0], meaning(one)))
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows, col_max=22)


def meaning(parameter: Any) -> str:
    """Return an option's help with its default, without typer's `[default: 50; x>=0]`."""
    has_default = parameter.show_default and parameter.default
    return (
        f"{parameter.help} The default is {parameter.default}." if has_default else parameter.help
    )
