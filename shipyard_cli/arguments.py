"""The ways to name an action, a step and the like: `action ID`, `action/ID` and, where it is clear, the bare id."""

import re
from collections.abc import Callable

import click


def checked_id(value: str) -> str:
    if not re.fullmatch("[0-9A-Za-z]{26}", value):
        raise click.BadParameter(f"{value!r} is not an id, which has 26 letters and digits.")
    return value.upper()


def checked_action(value: str) -> str:
    return checked_id(value.removeprefix("action/"))


def converting(convert: Callable[[str], object]) -> Callable[[click.Context, click.Parameter, str | None], object]:
    return lambda _ctx, _param, value: None if value is None else convert(value)


def action_argument(required: bool = True) -> Callable[[Callable[..., None]], Callable[..., None]]:
    metavar = "action/ID" if required else "[action/ID]"
    return click.argument("action_id", metavar=metavar, required=required, callback=converting(checked_action))


action_option = click.option(
    "--action", "-a", "action_id", required=True, metavar="ID", callback=converting(checked_action), help="Its action."
)


class ActionCommand(click.Command):
    """Takes the two words `action ID` for its `action_argument`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        for position, word in enumerate(args[:-1]):
            if word == "action" and re.fullmatch("[0-9A-Za-z]{26}", args[position + 1]):
                return super().parse_args(ctx, args[:position] + args[position + 1 :])
        return super().parse_args(ctx, args)


class SlashGroup(click.Group):
    """Reads `kind/NAME` as `kind NAME`, and `kind/ACTION/NAME[/TRY]` as `kind NAME --action ACTION [--try TRY]`."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        kind, *parts = args[0].split("/")
        if len(parts) > 3 or not all(parts):
            ctx.fail(f"{args[0]!r} is not of the form kind/ID or kind/ACTION/NAME.")
        if len(parts) > 1:
            action, name, *attempt = parts
            parts = [name, "--action", action, *(["--try", *attempt] if attempt else [])]
        return super().resolve_command(ctx, [kind, *parts, *args[1:]])
