"""The steps that look at the site as a whole, before any node is touched."""

from deployment_strategies.errors import BackendError, Unavailable
from deployment_strategies.protocols.provisioner import Operation
from deployment_strategies.rollout import run_plain_jobs
from deployment_strategies.wording import counted
from shipyard_design import changes
from shipyard_design.problems import Level
from shipyard_runtime import deployment_status
from shipyard_runtime.catalog import Need
from shipyard_runtime.design_checks import ask_backends
from shipyard_runtime.steps.context import Skipped, StepContext, StepFailed, Waiver
from shipyard_store.records import Validation


def preflight(context: StepContext) -> None:
    verify = "verify_timeout", context.configuration.physical_provisioner.verify_timeout
    status = "get_status_timeout", context.configuration.armada.get_status_timeout
    waivable = context.parameters.continue_on_fail and context.action.name in ("deploy_site", "update_site")
    troubles = []
    for name, check in context.backends.checks(context.needs, status[1]).items():
        try:
            answer = context.within(*(status if name == Need.SOFTWARE else verify), check, name)
        except BackendError as error:
            if waivable and name == Need.PROVISIONER and isinstance(error, Unavailable):
                context.journal.save([Waiver(name)], (), ())
                context.note("Skipped", f"No node is deployed, since continue-on-fail is set: {error}")
            else:
                troubles.append(f"{name}: {error}")
        else:
            context.tell(f"{name}: {answer}")
    if troubles:
        raise StepFailed("\n".join(troubles))


def validate_design(context: StepContext) -> None:
    site = context.site
    context.tell(f"Revision {context.action.revision_id}: {site.sizes}")
    timeout = site.configuration.armada.validate_design_timeout
    findings = context.within(
        "validate_design_timeout", timeout, lambda: ask_backends(context.backends, site, context.needs)
    )
    remarks = [f"{notice.level}: {notice}" for notice in site.notices if notice.level is not Level.INFO]
    remarks += [f"{each.level}: {each.source}: {each.message}" for each in findings if each.level != Level.INFO]
    if remarks:
        context.tell(*remarks)
        context.attachments.append(Validation(context.action.id, "design", "\n".join(remarks)))
    if errors := [f"{each.source}: {each.message}" for each in findings if each.level == Level.ERROR]:
        raise StepFailed("\n".join(errors))
    if trouble := deployment_status.publish(context.runtime, context.action, "pending"):
        context.tell(trouble)


def verify_site(context: StepContext) -> None:
    if context.parameters.dry_run:
        raise Skipped("this is a dry run")
    _run_on_site(context, Operation.VERIFY_SITE)


def prepare_site(context: StepContext) -> None:
    _run_on_site(context, Operation.PREPARE_SITE)


def _run_on_site(context: StepContext, operation: Operation) -> None:
    context.require(Need.PROVISIONER)
    for failure in run_plain_jobs(
        context.action.id, operation, [], context.scope, context.world, context.journal
    ).values():
        raise StepFailed(failure)


def verify_nodes_exist(context: StepContext) -> None:
    context.require(Need.PROVISIONER)
    provisioner = context.backends.provisioner
    timeout = context.configuration.physical_provisioner.verify_timeout
    machines = context.within("verify_timeout", timeout, provisioner.machines)
    context.tell(f"The provisioner knows {counted(len(machines), 'machine')}")
    if not machines and not context.parameters.continue_on_fail:
        raise StepFailed(
            "the provisioner knows no machines, so an update would power-cycle live servers. "
            "Restore its database; or, if the site is new, run deploy_site"
        )


def show_difference(context: StepContext) -> None:
    last = context.runtime.history.last_applied(context.action.id)
    applied = context.site_of(last.revision_id) if last else None
    text = changes.format_changes(
        changes.compare(applied.rendered if applied else None, context.site.rendered).as_json()
    )
    context.tell(*text.splitlines())
    context.note("Rollback", f"From revision {last and last.revision_id} to {context.action.revision_id}", text)
