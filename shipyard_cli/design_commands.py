"""`shipyard render` and `shipyard validate`, which work on local files and need no server."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click

from deployment_strategies.wording import counted
from shipyard_design.problems import DesignError, Level, Problem

_paths_argument = click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))


def _print_problems(problems: Iterable[Problem]) -> None:
    for problem in problems:
        click.echo(f"{problem.level}: {problem}", err=True)


@contextmanager
def _listing_problems() -> Iterator[None]:
    """Prints each problem on its own line, warnings too, and ends with their number."""
    try:
        yield
    except DesignError as error:
        _print_problems(error.problems)
        errors = sum(problem.level is Level.ERROR for problem in error.problems)
        click.echo(f"Not valid: {counted(errors, 'error')}.", err=True)
        raise click.exceptions.Exit(1) from None


@click.command()
@_paths_argument
@click.option("--cleartext-secrets", is_flag=True, help="Print secret values instead of a placeholder.")
def render(paths: tuple[Path, ...], cleartext_secrets: bool) -> None:
    """Print the rendered documents of local files.

    Layers, substitutes and schema-checks the documents in each PATH, a YAML file or a folder, and prints them as one
    YAML stream.
    """
    from shipyard_design import documents, rendering

    with _listing_problems():
        rendered = rendering.render_paths(paths)
    _print_problems(rendered.warnings)
    # As bytes, because YAML is UTF-8 whatever the terminal's locale is.
    click.echo(documents.to_yaml(rendered.documents if cleartext_secrets else rendered.redacted()).encode(), nl=False)


@click.command()
@_paths_argument
def validate(paths: tuple[Path, ...]) -> None:
    """Check a site in local files.

    Renders the documents in each PATH, a YAML file or a folder, then checks the deployment configuration, strategy,
    rollout policy and inventory. Reports every problem with its file, line and document.
    """
    from shipyard_design.site import load_paths

    with _listing_problems():
        site = load_paths(paths)
    _print_problems(site.notices)
    counts = [site.sizes]
    if warnings := sum(notice.level is Level.WARNING for notice in site.notices):
        counts.append(counted(warnings, "warning"))
    click.echo(f"Valid: {', '.join(counts)}.")
