"""Documents in, a checked and typed site out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from deployment_strategies.configuration import Configuration
from deployment_strategies.groups import ALL_NODES, Group
from deployment_strategies.nodes import Node
from deployment_strategies.policy import Policy, Stack
from deployment_strategies.wording import counted
from shipyard_design import charts, parsing, strategy
from shipyard_design.configuration import find_configuration, read_configuration, read_manifests
from shipyard_design.documents import HOST_PROFILE, NODE, Document
from shipyard_design.draft import Draft
from shipyard_design.fields import Field
from shipyard_design.inventory import read_nodes
from shipyard_design.linking import PARENT_NOT_FOUND
from shipyard_design.policy import POLICY, STACK, PolicyReader
from shipyard_design.problems import DesignError, Level, Problem, has_errors, in_reading_order
from shipyard_design.redaction import REDACTED, mark_secrets, secrets_in
from shipyard_design.rendering import Rendered
from shipyard_design.schemas import SCHEMA_VIOLATION

_IMAGE = "shipyard/NodeImage/v1"
_Members = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Site:
    rendered: Rendered = field(repr=False)
    configuration: Configuration
    groups: tuple[Group, ...]  # in the order of the strategy
    members: Mapping[str, tuple[str, ...]]  # node names by group name
    policy: Policy
    nodes: Mapping[str, Node]
    genesis_host: str | None
    version: Mapping[str, Any]  # the data of the deployment-version document
    notices: tuple[Problem, ...]  # warnings and infos
    document_count: int  # as written, with the abstract and the replaced ones

    def disguises(self) -> dict[str, str]:
        """What to show in place of each rack, tag or label value that is made from a secret."""
        return dict.fromkeys(self.rendered.secrets_under("metadata", (NODE, HOST_PROFILE)), REDACTED)

    @property
    def sizes(self) -> str:
        counts = {"document": self.document_count, "node": len(self.nodes), "group": len(self.groups)}
        return ", ".join(counted(count, noun) for noun, count in counts.items())


def load_site(documents: Sequence[Document], tolerate: Collection[str] = frozenset()) -> Site:
    """Raises DesignError with every problem. Errors of the kinds in `tolerate` become warnings."""
    return _load(parsing.Parsed(list(documents), (), ""), tolerate)


def load_paths(paths: Sequence[Path], tolerate: Collection[str] = frozenset()) -> Site:
    """`load_site` for files. When some cannot be parsed, it reports the problems of the others as well."""
    return _load(parsing.read_site_files(paths), tolerate)


def _load(parsed: parsing.Parsed, tolerate: Collection[str]) -> Site:
    draft = Draft(parsed.documents, parsed.unread, need_parents=PARENT_NOT_FOUND not in tolerate)
    from_rendering = len(draft.problems)
    settings = find_configuration(draft)
    configuration = read_configuration(settings) if settings else Configuration()
    nodes, has_all_nodes = read_nodes(draft)
    groups, members = _read_strategy(draft, settings, nodes if has_all_nodes else None)
    group_names = None if groups is None else {group.name for group in groups}
    policy = PolicyReader(draft, group_names, _read_stacks(draft)).read()
    if settings and not draft.has_lost_any(POLICY):
        _check_software(draft, read_manifests(settings, draft, required=policy.software))
    if has_all_nodes:
        _check_images(draft, nodes)
    draft.problems += _placeholders(parsed.documents)

    found = _combine(draft.rendered, draft.problems[:from_rendering], draft.problems[from_rendering:])
    problems = in_reading_order([*parsed.problems, *(_graded(problem, tolerate) for problem in found)])
    if has_errors(problems):
        raise DesignError(problems)
    version = draft.rendered.find("pegleg/DeploymentData/v1", "deployment-version")
    return Site(
        rendered=draft.rendered,
        document_count=len(parsed.documents),
        configuration=configuration,
        groups=groups or (),
        members=members,
        policy=policy,
        nodes=nodes,
        genesis_host=_genesis_host(draft.rendered),
        version=version.data if version and isinstance(version.data, dict) else {},
        notices=problems,
    )


def _read_strategy(
    draft: Draft, settings: Field | None, nodes: Mapping[str, Node] | None
) -> tuple[tuple[Group, ...] | None, _Members]:
    """The groups, or None when they cannot be known, and their members."""
    if settings is None:
        return None, {}
    name = settings["physical_provisioner"]["deployment_strategy"].nullable()
    if not name.present:
        message = "is not set, so all nodes are deployed at once, as one critical group"
        name.report(message, "DeploymentStrategyNotSpecified", Level.INFO)
        return (ALL_NODES,), {ALL_NODES.name: tuple(sorted(nodes or ()))}
    document = draft.named_by(name, strategy.STRATEGY, "DeploymentStrategyNotFound")
    if document is None:
        return None, {}
    data = Field.data_of(document, "InvalidDeploymentStrategy", draft.problems)
    before = len(draft.problems)
    placed = strategy.read_groups(data)
    # Selectors that were misread would give misleading warnings.
    is_well_formed = all(problem.kind != data.kind for problem in draft.problems[before:])
    members = {}
    if is_well_formed and nodes is not None:
        members = strategy.find_members(data, placed, nodes)
    return (tuple(group for group, _ in placed) if placed or is_well_formed else None), members


def _read_stacks(draft: Draft) -> Mapping[str, Stack]:
    if not draft.rendered.of_schema(STACK):
        return {}
    from shipyard_design import stacks

    found, problems = stacks.read_stacks(draft.rendered)
    draft.problems += problems
    return found


def _check_software(draft: Draft, manifests: list[str]) -> None:
    if manifests and not draft.has_lost_any("armada/"):
        draft.problems += charts.check_charts(draft.rendered, manifests)


def _check_images(draft: Draft, nodes: Mapping[str, Node]) -> None:
    if draft.rendered.of_schema(_IMAGE) and not draft.has_lost_any(_IMAGE, POLICY):
        from shipyard_design import images

        draft.problems += images.check_images(draft.rendered, nodes.values())


def _placeholders(documents: Sequence[Document]) -> list[Problem]:
    """A redacted download that is uploaded again would make the placeholder every password of the site."""
    message = "holds the redaction placeholder instead of a secret; fetch it with --cleartext-secrets"
    return [
        document.problem("RedactedSecret", message, "data")
        for document in documents
        if (marked := mark_secrets(document, document.data)) is not document.data and REDACTED in secrets_in(marked)
    ]


def _combine(rendered: Rendered, from_rendering: list[Problem], own: list[Problem]) -> list[Problem]:
    """Where a DataSchema and our own check object to one key, ours stays: it says more."""
    covered = {(each.file, each.line, each.message.partition(" ")[0]) for each in own if each.level is Level.ERROR}
    kept = [
        each
        for each in from_rendering
        if each.kind != SCHEMA_VIOLATION or (each.file, each.line, each.message.split()[0].rstrip(":")) not in covered
    ]
    # Our checks quote names, and a document may have taken a name from a secret.
    tainted = rendered.holders_of_secrets({(each.schema, each.name) for each in own})
    return kept + [
        replace(each, message=rendered.scrub(each.message)) if (each.schema, each.name) in tainted else each
        for each in own
    ]


def _graded(problem: Problem, tolerate: Collection[str]) -> Problem:
    if problem.kind == PARENT_NOT_FOUND:
        problem = replace(problem, level=Level.ERROR)
    if problem.kind in tolerate and problem.level is Level.ERROR:
        problem = replace(problem, level=Level.WARNING)
    return problem


def _genesis_host(rendered: Rendered) -> str | None:
    for document in rendered.of_schema("promenade/Genesis/v1"):
        if isinstance(document.data, dict) and isinstance(hostname := document.data.get("hostname"), str):
            return hostname
    return None
