"""The steps that install and wipe nodes."""

from collections import defaultdict

from deployment_strategies.progress import GroupProgress, GroupStage, NodeProgress, Stage, Wipe, Withdrawal
from deployment_strategies.rollout import Rollout
from deployment_strategies.survey import Retry
from deployment_strategies.teardown import checks
from deployment_strategies.wording import counted, listing
from shipyard_runtime.catalog import Need
from shipyard_runtime.design_checks import unknown_engine_nodes
from shipyard_runtime.steps.context import Skipped, StepContext, StepFailed
from shipyard_store.journal import StoredRecords

NOTED_FAILURES = 100


def _retry(context: StepContext) -> Retry | None:
    if not context.lineage:
        return None
    records = (StoredRecords(context.runtime.database, action_id) for action_id in context.lineage)
    groups = (group for each in records for group in each.load(GroupProgress).values())
    return Retry(context.lineage[-1], {group.name for group in groups if group.stage is GroupStage.DEPLOYED})


def roll_out(context: StepContext, through: Stage | None = None) -> None:
    context.require(Need.PROVISIONER)
    if context.parameters.dry_run:
        raise Skipped("this is a dry run")
    rollout = Rollout(context.action.id, context.scope, context.world, context.journal, _retry(context))
    rollout.run(through)
    if through:
        if not (rollout.board.at[Stage.FAILED] or rollout.failure):
            return
        rollout.run()  # No later step will run, and the servers that are wiped must still be reinstalled.
    failed = [rollout.board.nodes[name] for name in sorted(rollout.board.at[Stage.FAILED])]
    _note_outcome(context, rollout, failed)
    if rollout.failure or through:
        reasons = [f"{node.name} ({node.phase}): {node.reason}" for node in failed[:NOTED_FAILURES]]
        raise StepFailed("\n".join(filter(None, [rollout.failure, *reasons])))


def _note_outcome(context: StepContext, rollout: Rollout, failed: list[NodeProgress]) -> None:
    nodes, groups = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for node in rollout.board.nodes.values():
        nodes[node.stage].append(node.name)
    for tally in rollout.board.tallies.values():
        groups[tally.progress.stage].append(tally.name + "(critical)" * tally.group.critical)
        if tally.progress.reason:
            context.note("Group Failure", tally.progress.reason, subject=tally.name)
    for sub_type, by_stage in ("Node Deployment", nodes), ("Deployment Groups", groups):
        context.note(
            sub_type, "; ".join(f"Stage.{stage}: {', '.join(names)}" for stage, names in sorted(by_stage.items()))
        )
    for node in failed[:NOTED_FAILURES]:
        context.note("Node Failure", f"{node.phase}: {node.reason}", subject=node.name)
    if rest := [f"{node.name} ({node.phase}): {node.reason}" for node in failed[NOTED_FAILURES:]]:
        context.note("Node Failure", f"{counted(len(rest), 'more node')} failed", "\n".join(rest))


def check_targets(context: StepContext) -> None:
    scope, retry = context.scope, _retry(context)
    wipes, withdrawals = context.journal.load(Wipe), context.journal.load(Withdrawal)
    targets = [name for name in scope.targets if not (retry and retry.has_wiped(wipes.get(name)))]
    settings = context.runtime.settings
    hosts = settings.host_name, settings.host_name.partition(".")[0], *settings.engine_nodes
    protected = dict.fromkeys(hosts, "it runs this engine") | checks.genesis(context.site.genesis_host)
    timeout = scope.configuration.physical_provisioner.verify_timeout
    found = context.within(
        "verify_timeout", timeout, lambda: checks.blockers(scope, context.world, targets, protected, withdrawals)
    )
    found += filter(None, [unknown_engine_nodes(settings, context.site)])
    for blocker in found[:NOTED_FAILURES]:
        context.note("Blocker", blocker)
    if found:
        raise StepFailed("\n".join([f"{counted(len(found), 'blocker')}; nothing was touched", *found]))
    context.note("Check", f"Nothing speaks against reinstalling {listing(targets) or 'no nodes'}")
    context.tell(f"No blocker for {counted(len(targets), 'node')}")
