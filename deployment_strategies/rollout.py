"""The rollout engine: look, decide, record, act, and sleep until something is due."""

import math
from collections.abc import Container, Mapping, Sequence

from deployment_strategies import batching, survey
from deployment_strategies.board import Board
from deployment_strategies.gates import GateKeeper
from deployment_strategies.jobs import JobTracker, Verdict
from deployment_strategies.joining import JoinWatch
from deployment_strategies.ledger import Ledger
from deployment_strategies.progress import WORKING, GateState, GroupStage, Journal, RolloutProgress, Stage
from deployment_strategies.protocols.provisioner import JobReport, Operation
from deployment_strategies.retrying import patiently
from deployment_strategies.scope import Purpose, Scope
from deployment_strategies.sequencing import Sequencer
from deployment_strategies.teardown.driver import Teardown
from deployment_strategies.world import Surroundings, World

ORDER = list(Stage)


class Rollout:
    """Holds nothing that is not in the journal, so a new one takes up where a killed one stopped."""

    def __init__(self, owner: str, scope: Scope, world: World, journal: Journal, retry: survey.Retry | None = None):
        self._owner, self._scope, self._world, self._clock = owner, scope, world, world.clock
        self._ledger = Ledger(journal)
        self.board = Board(scope, self._ledger)
        self._joins = JoinWatch(self.board, world.cluster)
        self._gates = GateKeeper(owner, scope, world, self._ledger)
        self._progress = journal.load(RolloutProgress).get(owner) or self._begin(retry)
        self._jobs = self._track({name for stage in WORKING.values() for name in self.board.at[stage]})
        self._groups = Sequencer(self.board, self._gates)

    def _track(self, nodes: Container[str]) -> JobTracker:
        timings = self._scope.configuration.physical_provisioner
        jobs = JobTracker(self._owner, self._world.provisioner, timings, self._ledger, self._clock)
        jobs.take_up(nodes)
        return jobs

    def _begin(self, retry: survey.Retry | None) -> RolloutProgress:
        earlier = self._track(self.board.nodes)
        timeout = self._scope.configuration.physical_provisioner.prepare_node_timeout

        def look() -> tuple[Mapping[str, JobReport], survey.Survey]:
            # The jobs first, so that the survey shows what those that have ended did.
            reports = earlier.find_earlier()
            return reports, survey.take_survey(self._world, self.board) if self.board.nodes else survey.Survey()

        limit = f"prepare_node_timeout ({timeout} s)"
        reports, found = patiently(look, self._clock.now() + timeout, limit, self._clock, self._ledger)
        progress = RolloutProgress(self._owner, now := self._clock.now())
        leftovers = earlier.sort_earlier(reports, now)
        self._note_wipes(leftovers.ended)
        survey.Start(self._owner, self.board, self._joins, found, retry, now).set_out(leftovers)
        self._ledger.keep(progress)
        self._ledger.flush()
        return progress

    def run(self, through: Stage | None = None) -> None:
        """Run to the end, or until no node has anything left to do in the stages up to `through`."""
        stages = [*ORDER[: ORDER.index(through) + 1], Stage.RESTORING] if through else ORDER
        teardown = Teardown(self.board, self._groups, self._world, stages)
        operations = [op for op in (Operation.DEPLOY, Operation.PREPARE, Operation.DESTROY) if WORKING[op] in stages]
        while True:
            paused = self._ledger.journal.paused()
            now = self._clock.now()
            self._apply(self._jobs.look(now), now)
            self._decide(teardown, operations, now, paused)
            while not paused and (verdicts := self._jobs.send(now)):
                self._apply(verdicts, now)
                self._decide(teardown, operations, now, paused)
            self._ledger.flush()
            due = min(self._jobs.due(paused), self._joins.due, teardown.due, self._gates.due)
            if through and not any(self.board.at[stage] for stage in stages):
                return
            if due < math.inf or (paused and self._has_work_left):
                self._clock.sleep_until(due)
            elif self._groups.finished or (through and self._waits_beyond(stages)):
                return
            else:
                self._end_stalled(now)

    def _decide(self, teardown: Teardown, operations: list[Operation], now: float, paused: bool) -> None:
        while True:
            self._joins.look(now)
            self._groups.advance(now, paused)
            teardown.advance(now, paused)
            if not self.board.stirred:
                break
        while not paused and (batch := batching.next_batch(self.board, self._groups, self._jobs, operations)):
            self._submit(*batch, now)

    def _submit(self, operation: Operation, names: list[str], now: float) -> None:
        self._progress.jobs_made += 1
        self._ledger.keep(self._progress)
        self._jobs.add(f"{self._owner}-{self._progress.jobs_made}", operation, names, now)
        for name in names:
            self.board.move(self.board.nodes[name], WORKING[operation], now)
            if operation is Operation.DESTROY:
                self.board.withdrawals[name].wipe_asked = True
                self._ledger.keep(self.board.withdrawals[name])

    def _note_wipes(self, verdicts: Sequence[Verdict], owner: str | None = None) -> None:
        if wipes := [each for each in verdicts if each.operation is Operation.DESTROY and each.failure is None]:
            self._world.inbox.forget([wipe.node for wipe in wipes])
            for wipe in wipes:
                self.board.note_wipe(wipe.node, owner or wipe.owner)

    def _apply(self, verdicts: Sequence[Verdict], now: float) -> None:
        self._note_wipes(verdicts, self._owner)
        for verdict in verdicts:
            node = self.board.nodes[verdict.node]
            if verdict.failure is not None:
                self.board.fail(node, verdict.failure, now)
            elif verdict.operation is Operation.PREPARE:
                self.board.move(node, Stage.PREPARED, now)
            elif verdict.operation is Operation.DEPLOY:
                self._joins.begin(node, self._scope.configuration.physical_provisioner.join_wait, now)
            else:
                self.board.move(node, Stage.DELETING, now)

    @property
    def _has_work_left(self) -> bool:
        uninstalled = self.board.at[Stage.WIPED] or self.board.at[Stage.PREPARED]
        return not self._groups.finished or (self._scope.purpose is Purpose.REINSTALL and bool(uninstalled))

    def _waits_beyond(self, stages: list[Stage]) -> bool:
        return any(self.board.at[stage] for stage in ORDER if stage not in (*stages, Stage.DEPLOYED, Stage.FAILED))

    def _end_stalled(self, now: float) -> None:
        """Nothing is under way and nothing may start: nodes that are down hold the rest back."""
        for tally in list(self._groups.at[GroupStage.RUNNING].values()):
            cause = "a node that is out of service keeps the rest from going down (max_unavailable, or etcd)"
            self._groups.end(tally, now, cause)

    @property
    def failure(self) -> str | None:
        """Why the action must fail. Groups that are not critical may fail without that."""
        failed = [tally for tally in self._groups.at[GroupStage.FAILED].values() if tally.group.critical]
        return "; ".join(f"critical group {tally.name} failed: {tally.progress.reason}" for tally in failed) or None


def pass_software_gates(owner: str, scope: Scope, world: Surroundings, journal: Journal) -> str | None:
    """Follow the `after_software` gates to their end. Returns why one failed."""
    ledger = Ledger(journal)
    keeper = GateKeeper(owner, scope, world, ledger)
    while True:
        paused = journal.paused()
        state, detail = keeper.advance(scope.software_gates(), not scope.earlier_policies, world.clock.now(), paused)
        ledger.flush()
        if state is not GateState.WAITING:
            return detail if state is GateState.FAILED else None
        world.clock.sleep_until(keeper.due)


def run_plain_jobs(
    owner: str, operation: Operation, names: list[str], scope: Scope, world: World, journal: Journal
) -> dict[str, str]:
    """Run a site operation, or one on nodes that no strategy orders. Returns the failures. Repeats no job's work."""
    ledger = Ledger(journal)
    jobs = JobTracker(owner, world.provisioner, scope.configuration.physical_provisioner, ledger, world.clock)
    size = jobs.traits.max_nodes or len(names) or 1
    failures: dict[str, str] = {}
    for start in range(0, len(names) or 1, size):
        key = f"{owner}-{operation}-{start}"
        jobs.resume_or_add(key, operation, names[start : start + size], world.clock.now())
        while jobs.jobs:
            paused, now = journal.paused(), world.clock.now()
            verdicts = ([] if paused else jobs.send(now)) + jobs.look(now)
            failures |= {verdict.node: verdict.failure for verdict in verdicts if verdict.failure is not None}
            ledger.flush()
            if jobs.jobs:
                world.clock.sleep_until(jobs.due(paused))
    return failures
