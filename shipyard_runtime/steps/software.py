"""The steps that apply and test the site's charts."""

from functools import partial

from deployment_strategies.rollout import pass_software_gates
from deployment_strategies.wording import counted, listing
from deployment_strategies.world import Surroundings
from shipyard_runtime.catalog import Need
from shipyard_runtime.steps.context import StepContext, StepFailed


def apply_software(context: StepContext) -> None:
    context.require(Need.SOFTWARE)
    armada, software = context.configuration.armada, context.backends.software
    updating = context.action.name in ("update_software", "rollback_site")
    manifest = (updating and armada.update_manifest) or armada.manifest
    context.tell(f"Applying manifest {manifest}")
    applied = context.with_time_left("post_apply_timeout", armada.post_apply_timeout, partial(software.apply, manifest))
    for verb, releases in ("Installed", applied.installed), ("Upgraded", applied.upgraded):
        if releases:
            context.tell(f"{verb}: {', '.join(map(str, releases))}")
    found = context.with_time_left("get_releases_timeout", armada.get_releases_timeout, software.releases)
    summary = (
        f"{len(applied.installed)} installed, {len(applied.upgraded)} upgraded, {counted(len(found), 'release')} in all"
    )
    context.note("Software", f"Manifest {manifest}: {summary}")


def after_software(context: StepContext) -> None:
    if not context.site.policy.after_software:
        context.tell("The site has no after_software gates")
        return
    surroundings = Surroundings(context.backends.clock, context.inbox, context.backends.orchestrator)
    if failure := pass_software_gates(context.action.id, context.scope, surroundings, context.journal):
        raise StepFailed(f"gate {failure}")


def test_releases(context: StepContext) -> None:
    context.require(Need.SOFTWARE)
    armada, software, wanted = context.configuration.armada, context.backends.software, context.parameters.release
    found = context.with_time_left("get_releases_timeout", armada.get_releases_timeout, software.releases)
    releases = [release for release in found if wanted in (None, release.name, str(release))]
    if wanted and not releases:
        raise StepFailed(f"there is no release {wanted}. There are: {listing([each.name for each in found]) or 'none'}")
    if not releases:
        raise StepFailed("there are no releases, so nothing was tested")
    failures = []
    for release in releases:
        failed = context.within(
            "post_apply_timeout", armada.post_apply_timeout, partial(software.test, [release]), str(release)
        )
        context.tell(f"{release}: {failed.get(release, 'passed')}")
        failures += [f"{release}: {why}" for why in failed.values()]
    if failures:
        raise StepFailed("\n".join([f"{len(failures)} of {counted(len(releases), 'release')} failed", *failures]))
    context.note("Tests", f"{counted(len(releases), 'release')} passed")
