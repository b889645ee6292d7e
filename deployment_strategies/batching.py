"""Which nodes go to the provisioner next, within every limit."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain

from deployment_strategies.board import Board, Tally
from deployment_strategies.jobs import JobTracker
from deployment_strategies.progress import GUARDS, WORKING, GroupStage, Stage
from deployment_strategies.protocols.provisioner import Operation
from deployment_strategies.scope import Purpose
from deployment_strategies.sequencing import Sequencer, allowed_first, failed_canaries


def next_batch(
    board: Board, groups: Sequencer, jobs: JobTracker, operations: Iterable[Operation]
) -> tuple[Operation, list[str]] | None:
    limits = [limit for limit in (jobs.traits.max_nodes, board.scope.policy.max_parallel_nodes) if limit]
    room = min(limits, default=len(board.nodes)) - jobs.busy_nodes
    operations = [each for each in operations if any(board.at[stage] for stage in _ready_stages(board, each))]
    if room <= 0 or not jobs.has_free_task or not operations:
        return None
    tallies = [*groups.at[GroupStage.RUNNING].values(), *groups.ahead.values()]
    if board.scope.purpose is Purpose.REINSTALL:
        # A node that has been wiped is brought back, whatever has become of its group.
        tallies = list(board.tallies.values())
    batches = [(operation, nodes) for operation in operations if (nodes := _pick(board, tallies, operation, room))]
    if not batches:
        return None
    # A task lasts as long as its slowest node, so where tasks are scarce the fullest one goes first.
    return max(batches, key=lambda batch: len(batch[1])) if jobs.traits.max_tasks else batches[0]


def _pick(board: Board, tallies: list[Tally], operation: Operation, room: int) -> list[str]:
    picked: dict[str, None] = {}
    added: Counter[str] = Counter()

    def full(tally: Tally) -> bool:
        limit = tally.policy.max_parallel_nodes
        return limit is not None and tally.count(*WORKING.values()) + added[tally.name] >= limit

    stages = _ready_stages(board, operation)
    for tally in tallies:
        for name in _offered(board, tally, operation, stages):
            if len(picked) == room:
                return list(picked)
            if full(tally):
                break
            if name not in picked and not any(map(full, board.groups_of[name])):
                picked[name] = None
                added.update(holder.name for holder in board.groups_of[name])
    return list(picked)


def _ready_stages(board: Board, operation: Operation) -> tuple[Stage, ...]:
    if operation is Operation.DESTROY:
        undecided = board.scope.all_or_nothing and any(board.at[stage] for stage in (*GUARDS, Stage.RESTORING))
        return () if undecided else (Stage.WITHDRAWN,)
    if operation is Operation.DEPLOY:
        return (Stage.PREPARED,)
    return (Stage.WIPED,) if board.scope.purpose is Purpose.REINSTALL else (Stage.WIPED, Stage.NOT_STARTED)


def _offered(board: Board, tally: Tally, operation: Operation, stages: tuple[Stage, ...]) -> Iterable[str]:
    ready = chain.from_iterable(map(tally.at.__getitem__, stages))
    if board.scope.purpose is Purpose.REINSTALL:
        return ready
    if failed_canaries(tally) or (operation is Operation.DEPLOY and not tally.progress.released):
        return ()
    canaries = allowed_first(tally) if operation is Operation.DEPLOY else None
    return ready if canaries is None else [name for name in canaries if name in tally.at[Stage.PREPARED]]
