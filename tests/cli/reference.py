"""Writes the command reference at the end of docs/cli.md: python -m tests.cli.reference"""

import click

from shipyard_cli import main
from tests.conftest import ROOT

PAGE = ROOT / "docs/cli.md"
MARK = "<!-- Generated from here on by: python -m tests.cli.reference -->\n"


def _sections(command, parent=None):
    ctx = click.Context(command, parent, command.name, terminal_width=110, help_option_names=[])
    is_group = isinstance(command, click.Group)
    if command is main.main:
        formatter = ctx.make_formatter()
        click.Command.format_options(command, ctx, formatter)
        yield f"### Global options\n\nThese come before the command.\n\n```text\n{formatter.getvalue()}```\n"
    elif not is_group or "\n\n" in command.help:
        yield f"### {ctx.command_path}\n\n```text\n{command.get_help(ctx)}\n```\n"
    if command is main.main:
        for name in command.commands:
            yield from _sections(main.load(name), ctx)
    elif is_group and command.name != "control":
        for each in command.commands.values():
            yield from _sections(each, ctx)


def page():
    return "\n".join([PAGE.read_text().partition(MARK)[0] + MARK, *_sections(main.main)])


if __name__ == "__main__":
    PAGE.write_text(page())
