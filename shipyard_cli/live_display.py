"""The display for a terminal: one screenful, redrawn in place."""

from collections import Counter
from collections.abc import Sequence

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.table import Table
from rich.text import Text

from deployment_strategies.wording import duration
from shipyard_cli import rollout_text
from shipyard_cli.displays import Moment
from shipyard_cli.rollout_text import Fact, GroupRow
from shipyard_cli.text import harmless, one_line

BAR_WIDTH = 20
MOST_FACTS = 4
# In the order in which groups get a place on a screen that is too short for all.
_STYLES = {
    "running": "cyan",
    "at a gate": "yellow",
    "failed": "red",
    "queued": "",
    "waiting": "dim",
    "deployed": "green",
}


class LiveDisplay:
    def __init__(self, console: Console | None = None) -> None:
        self._console = console or Console()
        self._live: Live | None = None

    def show(self, moment: Moment) -> None:
        if self._live is None:
            self._live = Live(console=self._console, auto_refresh=False, transient=True)
            self._live.start()
        self._live.update(screen(moment, self._console), refresh=True)

    def tell(self, text: str) -> None:
        self._console.print(Text(harmless(text)), soft_wrap=True)

    def close(self) -> None:
        if self._live:
            self._live.stop()
        self._live = None


def _text(words: str, style: str = "") -> Text:
    # A Text is never read as markup, whatever a node is called.
    return Text(one_line(words), style)


def screen(moment: Moment, console: Console) -> RenderableType:
    action, steps = moment.action, moment.action["steps"]
    head = [_text(f"{rollout_text.title(action)}: {action['action_lifecycle']}", "bold")]
    if begun := [step for step in steps if step["state"] not in (None, "upstream_failed")]:
        step = next((each for each in begun if each["state"] in ("running", "up_for_retry")), begun[-1])
        head.append(_text(f"Step {step['index']} of {len(steps)}, {step['id']}: {step['state']}"))
    else:
        head.append(_text("Waiting for Airflow to start the first step"))
    if moment.groups:
        progress = f"{rollout_text.node_counts(moment.rollout)} after {duration(moment.rollout['elapsed_s'])}"
        head += [_text(line) for line in (progress, moment.time_left.capitalize()) if line]
    foot = _some(moment.holds, "waiting", "yellow") + _some(
        list(rollout_text.failures(moment.rollout)), "failed", "red"
    )
    used = sum(len(line.wrap(console, console.width)) for line in head + foot)
    return Group(*head, Text(), *_groups(moment.groups, room=max(1, console.height - used - 4)), Text(), *foot)


def _some(facts: Sequence[Fact], kind: str, style: str) -> list[Text]:
    # A command gets a line of its own, where wrapping will not break it.
    lines = [Text(str(fact).replace(" `shipyard ", "\n  `shipyard "), style) for fact in facts[:MOST_FACTS]]
    if len(facts) > MOST_FACTS:
        lines.append(_text(f"and {len(facts) - MOST_FACTS} more {kind}; `shipyard describe action` lists all", style))
    return lines


def _groups(rows: Sequence[GroupRow], room: int) -> list[RenderableType]:
    shown = {row.name for row in sorted(rows, key=lambda row: list(_STYLES).index(row.state))[:room]}
    table = Table.grid(padding=(0, 2))
    for _ in range(4):
        table.add_column(no_wrap=True, max_width=30)
    table.add_column()  # the one that gives way on a narrow screen
    for row in rows:
        if row.name in shown:
            doing = _text(", ".join(filter(None, (f"{row.failed} failed" * bool(row.failed), row.doing))))
            doing.no_wrap = True
            state = _text(row.state, _STYLES[row.state])
            table.add_row(_text(row.name), state, _bar(row), _text(f"{row.deployed}/{row.size}"), doing)
    hidden = Counter(row.state for row in rows if row.name not in shown)
    rest = "More groups: " + ", ".join(f"{count} {state}" for state, count in hidden.items())
    return [table, _text(rest, "dim")] if hidden else [table]


def _bar(row: GroupRow) -> Text:
    size = row.size or 1
    failed = -(-row.failed * BAR_WIDTH // size)  # rounded up, so that one failure shows
    done = min(row.deployed * BAR_WIDTH // size, BAR_WIDTH - failed)
    return Text.assemble(("#" * done, "green"), ("x" * failed, "red"), ("." * (BAR_WIDTH - done - failed), "dim"))
