"""`shipyard user` and `shipyard token`. No secret is taken as an argument, where other users could see it."""

import sys

import click

from shipyard_cli import output, session
from shipyard_cli.text import titled_table

_password_stdin = click.option("--password-stdin", is_flag=True, help="Read the password from the first line of stdin.")
_ROLES = "admin, viewer, or a role of the policy file. Repeatable."


def _line_of_stdin() -> str:
    if not (line := sys.stdin.readline().rstrip("\r\n")):
        raise click.UsageError("The first line of stdin is empty.")
    return line


def _password(from_stdin: bool) -> str:
    if from_stdin:
        return _line_of_stdin()
    if not sys.stdin.isatty():
        raise click.UsageError("There is no terminal to ask for the password on; use --password-stdin.")
    return str(click.prompt("New password", hide_input=True, confirmation_prompt=True, err=True))


@click.group()
def user() -> None:
    """Manage the built-in users."""


@user.command("list")
@click.pass_context
def list_users(ctx: click.Context) -> None:
    """List the users and their roles."""
    output.show(
        ctx,
        session.client(ctx).users(),
        lambda users: titled_table(["User", "Roles"], [[each["name"], ",".join(each["roles"])] for each in users]),
    )


@user.command()
@click.argument("name")
@click.option("--role", "roles", multiple=True, default=["viewer"], metavar="ROLE", help=f"{_ROLES} Default: viewer.")
@_password_stdin
@click.pass_context
def create(ctx: click.Context, name: str, roles: tuple[str, ...], password_stdin: bool) -> None:
    """Create a user, asking for the password."""
    session.client(ctx).create_user(name, _password(password_stdin), roles)
    output.confirm(ctx, f"Created the user {name}, with the roles: {', '.join(roles)}.")


@user.command()
@click.argument("name")
@click.option("--role", "roles", multiple=True, metavar="ROLE", help=f"{_ROLES} These replace the user's roles.")
@_password_stdin
@click.pass_context
def update(ctx: click.Context, name: str, roles: tuple[str, ...], password_stdin: bool) -> None:
    """Change a user's roles or password.

    With no option, it asks for a new password.
    """
    password = _password(password_stdin) if password_stdin or not roles else None
    session.client(ctx).update_user(name, password, roles or None)
    output.confirm(ctx, f"Updated the user {name}.")


@user.command()
@click.argument("name")
@click.pass_context
def delete(ctx: click.Context, name: str) -> None:
    """Delete a user and their tokens."""
    session.client(ctx).delete_user(name)
    output.confirm(ctx, f"Deleted the user {name}.")


@user.command("revoke")
@click.argument("name")
@click.pass_context
def revoke_tokens(ctx: click.Context, name: str) -> None:
    """Revoke every token of a user."""
    session.client(ctx).revoke_user_tokens(name)
    output.confirm(ctx, f"Revoked every token of {name}.")


@click.group()
def token() -> None:
    """Issue or revoke a token."""


@token.command()
@click.pass_context
def issue(ctx: click.Context) -> None:
    """Log in with the password, and print a token for OS_AUTH_TOKEN."""
    grant = session.client(ctx).issue_token()
    output.show(ctx, {"token": grant.token, "expires_at": grant.expires_at}, lambda reply: reply["token"])


@token.command()
@click.option("--token-stdin", is_flag=True, help="Revoke the token on the first line of stdin.")
@click.pass_context
def revoke(ctx: click.Context, token_stdin: bool) -> None:
    """Revoke the token in OS_AUTH_TOKEN."""
    if not (subject := _line_of_stdin() if token_stdin else ctx.find_root().params["os_auth_token"]):
        raise click.UsageError("Set OS_AUTH_TOKEN, or use --token-stdin.")
    session.client(ctx).revoke_token(subject.strip())
    output.confirm(ctx, "The token is revoked.")
