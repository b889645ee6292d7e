"""What a follower shows at one moment, and the display that prints each change as a line."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from deployment_strategies.wording import duration
from shipyard_cli import estimate, rollout_text
from shipyard_cli.replies import ActionDetail, Json, has_ended
from shipyard_cli.rollout_text import Fact, GroupRow


@dataclass(frozen=True)
class Moment:
    action: ActionDetail
    rollout: Json
    durations: Json

    @cached_property
    def groups(self) -> list[GroupRow]:
        return rollout_text.group_rows(self.rollout) if self.rollout["purpose"] != "rollback" else []

    @property
    def holds(self) -> list[Fact]:
        return list(rollout_text.holds(self.action["id"], self.rollout))

    @property
    def time_left(self) -> str:
        if has_ended(self.action) or not (seconds := estimate.seconds_left(self.rollout, self.durations)):
            return ""
        gates = any(gate["state"] in ("NOT_STARTED", "WAITING") for gate in self.rollout["gates"])
        assumed = estimate.is_assumed(self.rollout, self.durations)
        basis = "durations are assumed" if assumed else "by this site's measured durations"
        return f"about {duration(seconds)} left{' plus gates' * gates} ({basis})"


class Display(Protocol):
    def show(self, moment: Moment) -> None: ...

    def tell(self, text: str) -> None:
        """A line that stays."""

    def close(self) -> None:
        """Give the terminal back. A later `show` takes it again."""


class PlainDisplay:
    def __init__(self, write: Callable[[str], None]) -> None:
        self.tell = write
        self._told: dict[tuple[str, ...], str] = {}
        self._elapsed_s = 0.0

    def close(self) -> None:
        pass

    def show(self, moment: Moment) -> None:
        # The time of an action that has ended runs only to its last node or gate.
        self._elapsed_s = max(self._elapsed_s, moment.rollout["elapsed_s"])
        stamp = f"[{'simulated ' * moment.action['simulated']}{duration(self._elapsed_s)}]"
        lines = []
        for fact in self._facts(moment):
            if self._told.get(fact.key) != fact.text:
                self._told[fact.key] = fact.text
                left = moment.time_left if fact.key == ("nodes",) else ""
                lines.append(f"{stamp} {fact}" + (f"; {left}" if left else ""))
        if lines:
            self.tell("\n".join(lines))

    def _facts(self, moment: Moment) -> Iterator[Fact]:
        for step in moment.action["steps"]:
            if step["state"] not in (None, "upstream_failed"):
                yield Fact(("step", step["id"]), f"Step {step['id']}: {step['state']}")
        begun = [row for row in moment.groups if row.state != "waiting" or row.deployed or row.failed]
        for row in begun:
            yield Fact(
                ("group", row.name),
                f"Group {row.name} {row.state}: " + ", ".join(filter(None, (row.counts, row.doing))),
            )
        yield from rollout_text.failures(moment.rollout)
        for gate in moment.rollout["gates"]:
            if gate["state"] == "PASSED":
                yield Fact(("gate", gate["key"]), f"{rollout_text.gate_title(gate)} passed: {gate['detail']}")
        yield from moment.holds
        if ("pause",) in self._told and not moment.rollout["paused"] and not has_ended(moment.action):
            yield Fact(("pause",), "Unpaused")
        if begun:
            yield Fact(("nodes",), f"Progress: {rollout_text.node_counts(moment.rollout)}")
