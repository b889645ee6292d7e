"""When each group starts, may deploy, and ends."""

from collections import defaultdict

from deployment_strategies.board import Board, Tally
from deployment_strategies.gates import GateKeeper
from deployment_strategies.progress import GateState, GroupStage, Stage
from deployment_strategies.scope import Purpose
from deployment_strategies.wording import counted, listing

UNPREPARED = (Stage.NOT_STARTED, Stage.DESTROYING, Stage.DELETING, Stage.WIPED, Stage.PREPARING)
ENDED = (GroupStage.DEPLOYED, GroupStage.FAILED)


class Sequencer:
    def __init__(self, board: Board, gates: GateKeeper) -> None:
        self._board, self._gates, self._scope = board, gates, board.scope
        self._reinstalling = board.scope.purpose is Purpose.REINSTALL
        self._order = {name: index for index, name in enumerate(board.tallies)}
        self._dependents: defaultdict[str, list[Tally]] = defaultdict(list)
        self.at: defaultdict[GroupStage, dict[str, Tally]] = defaultdict(dict)
        self.ahead: dict[str, Tally] = {}  # not started, but free to prepare
        for tally in board.tallies.values():
            self.at[tally.progress.stage][tally.name] = tally
            board.stirred[tally.name] = None
            for name in tally.group.depends_on:
                self._dependents[name].append(tally)

    @property
    def finished(self) -> bool:
        return sum(len(self.at[stage]) for stage in ENDED) == len(self._board.tallies)

    def advance(self, now: float, paused: bool) -> None:
        stirred = self._board.stirred
        stirred.update(dict.fromkeys([*self.at[GroupStage.BEFORE_GATES], *self.at[GroupStage.AFTER_GATES]]))
        while True:
            while stirred:
                names = sorted(stirred, key=self._order.__getitem__)
                stirred.clear()
                for name in names:
                    self._judge(self._board.tallies[name], now, paused)
            if paused or not self._start_queued(now):
                return

    def _start_queued(self, now: float) -> bool:
        limit = self._scope.policy.max_parallel_groups or len(self._board.tallies)
        room = limit - len(self.at[GroupStage.RUNNING])
        if room <= 0 or not self.at[GroupStage.QUEUED]:
            return False
        for name in sorted(self.at[GroupStage.QUEUED], key=self._order.__getitem__)[:room]:
            tally = self._board.tallies[name]
            tally.progress.started_at = now
            tally.progress.canaries = self._choose_canaries(tally)
            self._move(tally, GroupStage.RUNNING, f" with {counted(tally.size, 'node')}")
        # As a restart would find them, so that one does not change which group gets a scarce place.
        running = self.at[GroupStage.RUNNING]
        self.at[GroupStage.RUNNING] = {name: running[name] for name in sorted(running, key=self._order.__getitem__)}
        return True

    def _choose_canaries(self, tally: Tally) -> list[str]:
        if not tally.policy.canary:
            return []
        nodes = (self._board.nodes[name] for name in tally.members)
        waiting = [node for node in nodes if node.stage not in (Stage.DEPLOYED, Stage.FAILED)]
        # One that is down already costs no availability.
        waiting.sort(key=lambda node: not node.found_down)
        return [node.name for node in waiting[: tally.policy.canary]]

    def _judge(self, tally: Tally, now: float, paused: bool) -> None:
        stage = tally.progress.stage
        if stage is GroupStage.NOT_STARTED:
            self._judge_dependencies(tally, now)
        elif stage is GroupStage.RUNNING:
            self._judge_nodes(tally, now)
        elif stage in (GroupStage.BEFORE_GATES, GroupStage.AFTER_GATES):
            before = stage is GroupStage.BEFORE_GATES
            gates = self._scope.gates(tally.name, "before" if before else "after")
            state, detail = self._gates.advance(gates, tally.progress.first_time, now, paused)
            if state is GateState.FAILED:
                self.end(tally, now, f"gate {detail}")
            elif state is GateState.PASSED and before:
                self._move(tally, GroupStage.QUEUED)
            elif state is GateState.PASSED:
                self.end(tally, now)

    def _judge_dependencies(self, tally: Tally, now: float) -> None:
        stages = {name: self._board.tallies[name].progress.stage for name in tally.group.depends_on}
        if failed := [name for name, stage in stages.items() if stage is GroupStage.FAILED]:
            self.end(tally, now, f"it depends on {listing(failed)}, which failed")
        elif all(stage is GroupStage.DEPLOYED for stage in stages.values()):
            self._move(tally, GroupStage.BEFORE_GATES)
        elif (
            self._scope.policy.prepare_ahead
            and not self._reinstalling
            # Preparing power-cycles a node, which a gate may be there to prevent.
            and not tally.policy.before
            and all(self._board.tallies[name].progress.started_at is not None for name in stages)
        ):
            self.ahead[tally.name] = tally

    def _judge_nodes(self, tally: Tally, now: float) -> None:
        failures = tally.count(Stage.FAILED)
        certain = self._reinstalling or failures + tally.count(*UNPREPARED) <= tally.tolerance
        if certain and not tally.progress.released:
            tally.progress.released = True
            self._board.ledger.keep(tally.progress)
        if tally.count(Stage.DEPLOYED, Stage.FAILED, *self._left_behind(tally)) < tally.size:
            return
        successes = tally.count(Stage.DEPLOYED)
        if canaries := failed_canaries(tally):
            self.end(tally, now, f"canary {listing(canaries)} failed")
        elif unmet := tally.group.criteria.unmet(tally.size, tally.size - failures):
            self.end(tally, now, f"{failures} of {counted(tally.size, 'node')} failed, and {' and '.join(unmet)}")
        elif successes + failures < tally.size:
            self.end(tally, now, f"max_unavailable is used up by {counted(failures, 'failed node')}")
        else:
            self._move(tally, GroupStage.AFTER_GATES)

    def _left_behind(self, tally: Tally) -> tuple[Stage, ...]:
        """The stages from which this group will move no node on."""
        if self._reinstalling:
            allowance = self._board.allowances.get(tally.name)
            spent = allowance is not None and tally.count(Stage.FAILED) >= allowance.limit
            return (Stage.NOT_STARTED,) if spent or doomed(tally) else ()
        if failed_canaries(tally):
            return Stage.NOT_STARTED, Stage.WIPED, Stage.PREPARED
        return (Stage.PREPARED,) if doomed(tally) and not tally.progress.released else ()

    def end(self, tally: Tally, now: float, failure: str | None = None) -> None:
        tally.progress.ended_at, tally.progress.reason = now, failure
        if failure:
            for name in tally.at[Stage.NOT_STARTED]:
                self._board.wait(self._board.nodes[name], (), now)
            self._move(tally, GroupStage.FAILED, f": {failure}")
        else:
            self._move(tally, GroupStage.DEPLOYED, f": {tally.count(Stage.DEPLOYED)} of {counted(tally.size, 'node')}")

    def _move(self, tally: Tally, stage: GroupStage, news: str | None = None) -> None:
        del self.at[tally.progress.stage][tally.name]
        self.at[stage][tally.name] = tally
        tally.progress.stage = stage
        self.ahead.pop(tally.name, None)
        self._board.ledger.keep(tally.progress)
        self._board.stirred.update((other.name, None) for other in (tally, *self._dependents[tally.name]))
        if news:
            self._board.ledger.tell(f"Group {tally.name} {stage}{news}")


def failed_canaries(tally: Tally) -> list[str]:
    return [name for name in tally.progress.canaries if name in tally.at[Stage.FAILED]]


def doomed(tally: Tally) -> bool:
    failures = len(tally.at[Stage.FAILED])
    return failures > tally.tolerance or bool(failures and failed_canaries(tally))


def allowed_first(tally: Tally) -> list[str] | None:
    """The canaries, while any of them has yet to be deployed; then None, for all nodes may go."""
    return [name for name in tally.progress.canaries if name not in tally.at[Stage.DEPLOYED]] or None
