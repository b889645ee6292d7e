"""What one try of a step works with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from deployment_strategies.configuration import Configuration
from deployment_strategies.errors import ShipyardError
from deployment_strategies.ledger import Ledger
from deployment_strategies.policy import WaitCondition
from deployment_strategies.progress import Record, StepDeadline
from deployment_strategies.retrying import patiently
from deployment_strategies.scope import Scope
from deployment_strategies.world import World
from shipyard_design.problems import DesignError
from shipyard_design.site import Site
from shipyard_runtime import gates
from shipyard_runtime.backends import Backends, Hooks
from shipyard_runtime.catalog import ACTIONS, Need
from shipyard_runtime.parameters import read_parameters, scope_of
from shipyard_runtime.runtime import SETTLED, Runtime
from shipyard_runtime.steps.inbox import ActionInbox
from shipyard_store.actions import Attachment
from shipyard_store.inbox import StoredInbox
from shipyard_store.journal import StepJournal
from shipyard_store.records import Action, Note

T = TypeVar("T")
LAST_CHANCE_S = 60


class Skipped(Exception):
    """The step has nothing to do. The text says why."""


class StepFailed(ShipyardError):
    pass


@dataclass
class Waiver(Record):
    """Preflight could not reach this back end, and `continue-on-fail` lets the action go on without it."""

    kind = "waiver"


class StepContext:
    def __init__(self, runtime: Runtime, action: Action, step: str, journal: StepJournal) -> None:
        self.runtime, self.action, self.step, self.journal = runtime, action, step, journal
        self.parameters = read_parameters(action.name, action.parameters)
        self.attachments: list[Attachment] = []  # stored with the step's end, so that a second try doubles none
        self.tell = journal.tell

    @cached_property
    def site(self) -> Site:
        # Whether these problems are waived was settled when the action was accepted.
        site = self.runtime.site(self.action.revision_id or 0, SETTLED)
        self.journal.scrub = site.rendered.scrub
        return site

    @cached_property
    def site_if_any(self) -> Site | None:
        try:
            return self.site
        except DesignError:
            if ACTIONS[self.action.name].exclusive:
                raise
            return None

    @property
    def configuration(self) -> Configuration:
        return self.site_if_any.configuration if self.site_if_any else Configuration()

    @cached_property
    def scope(self) -> Scope:
        scope = scope_of(self.action.name, self.parameters, self.site)
        if not scope.policy.gates():
            return scope
        history = self.runtime.history
        succeeded, ended = (history.last_applied(self.action.id, successfully) for successfully in (True, False))
        # Until one has succeeded the site is still being created.
        earlier = {action.revision_id or 0 for action in (succeeded, ended) if action and succeeded}
        sites = (self.site_of(revision_id) for revision_id in earlier)
        return replace(scope, earlier_policies=tuple(site.policy for site in sites if site))

    def site_of(self, revision_id: int | None) -> Site | None:
        """None for a revision that was forced in and cannot be read."""
        try:
            return self.runtime.site(revision_id or 0, SETTLED)
        except DesignError:
            return None

    @cached_property
    def lineage(self) -> list[str]:
        """The actions that this one retries, latest first."""
        ids, action = [], self.action
        while action.retry_of and (earlier := self.runtime.history.action(action.retry_of)):
            ids.append(earlier.id)
            action = earlier
        return ids

    @cached_property
    def backends(self) -> Backends:
        hooks = Hooks(self.action.context_marker, self.action.user_name, self._gate_values, self.tell, self.tell)
        return Backends(self.runtime, self.site_if_any, self.action.revision_id, hooks)

    @cached_property
    def needs(self) -> set[Need]:
        return self.backends.needed(ACTIONS[self.action.name].needs) - self.journal.load(Waiver).keys()

    def require(self, need: Need) -> None:
        if need not in self.needs:
            waived = need in self.journal.load(Waiver)
            raise Skipped(f"the {need} could not be reached" if waived else f"the site declares that it has no {need}")

    @cached_property
    def world(self) -> World:
        backends = self.backends
        return World(
            backends.clock, self.inbox, backends.orchestrator, backends.provisioner, backends.cluster, backends.etcd
        )

    @cached_property
    def inbox(self) -> ActionInbox:
        family = [self.action.id, *self.lineage]
        return ActionInbox(self.runtime, family, self.scope, self.journal, self.backends.simulated)

    def _gate_values(self, node: str) -> Mapping[str, Mapping[str, Any]]:
        inbox, values = StoredInbox(self.runtime.database, self.action.id), {}
        for gate in self.site.policy.gates():
            if isinstance(gate, WaitCondition):
                url = gates.signal_url(self.runtime, self.action.id, gate.name)
                values[gate.name] = {"url": url, "curl": gates.curl_line(url, node), "data": inbox.data(gate.name)}
        return values

    def within(self, parameter: str, seconds: int, call: Callable[[], T], what: str = "") -> T:
        """Make a call that is safe to repeat, riding out outages until a deadline that a restart keeps."""
        return self.with_time_left(parameter, seconds, lambda _: call(), what)

    def with_time_left(self, parameter: str, seconds: int, call: Callable[[float], T], what: str = "") -> T:
        """As `within`, for a call that blocks and takes a timeout."""
        clock, ledger, name = self.backends.clock, Ledger(self.journal), f"{self.step}/{parameter}/{what}"
        deadline = self.journal.load(StepDeadline).get(name) or StepDeadline(name, clock.now() + seconds)
        ledger.keep(deadline)
        # The work may have ended well while the engine was down, so even a late call gets time to find that out.
        least = min(seconds, LAST_CHANCE_S)
        limit = f"{parameter} ({seconds} s)"
        return patiently(lambda: call(max(least, deadline.at - clock.now())), deadline.at, limit, clock, ledger)

    def note(self, sub_type: str, text: str, details: str | None = None, subject: str | None = None) -> None:
        scrub = self.journal.scrub
        self.attachments.append(
            Note(
                self.action.id,
                self.step,
                sub_type,
                subject or self.action.name,
                scrub(text),
                1,
                details and scrub(details),
            )
        )
