"""Reads `shipyard/RolloutPolicy/v1`."""

import re
from collections.abc import Collection, Mapping
from dataclasses import fields
from typing import Any

from deployment_strategies.policy import Approval, Gate, GroupPolicy, Policy, Share, Sleep, Stack, WaitCondition
from shipyard_design.draft import Draft
from shipyard_design.fields import Field, given

POLICY = "shipyard/RolloutPolicy/v1"
STACK = "shipyard/Stack/v1"
MAX_SLEEP_SECONDS = 1800
_GATES = ("sleep", "wait_condition", "approval", "stack")
_GATE_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def _keys(kind: Any) -> list[str]:
    return [field.name for field in fields(kind)]


class PolicyReader:
    def __init__(self, draft: Draft, group_names: Collection[str] | None, stacks: Mapping[str, Stack]) -> None:
        """`group_names` is None when the strategy could not be read."""
        self._draft = draft
        self._group_names = group_names
        self._stacks = stacks
        self._gate_names: dict[str, Field] = {}

    def read(self) -> Policy:
        documents = self._draft.rendered.of_schema(POLICY)
        if not documents:
            return Policy()
        for extra in documents[1:]:
            message = f"a site has at most one rollout policy, and there is already {documents[0].describe()}"
            self._draft.problems.append(extra.problem("DuplicateRolloutPolicy", message))
        data = Field.data_of(documents[0], "InvalidRolloutPolicy", self._draft.problems)
        data.mapping(_keys(Policy))
        groups = data["groups"].nullable()
        return Policy(
            max_parallel_groups=data["max_parallel_groups"].nullable().number(1),
            max_parallel_nodes=data["max_parallel_nodes"].nullable().number(1),
            prepare_ahead=data["prepare_ahead"].flag(),
            groups={name: self._group(name, groups[name].nullable(), groups[name]) for name in groups.mapping()},
            after_software=self._gates(data["after_software"]),
            kubernetes=data["kubernetes"].flag(default=True),
            software=data["software"].flag(default=True),
        )

    def _group(self, name: str, group: Field, place: Field) -> GroupPolicy:
        if self._group_names is not None and name not in self._group_names:
            place.report(f"is not a group of the strategy{place.hint(name, self._group_names)}", "UnknownGroup")
        group.mapping(_keys(GroupPolicy))
        return GroupPolicy(
            max_parallel_nodes=group["max_parallel_nodes"].nullable().number(1),
            before=self._gates(group["before"]),
            after=self._gates(group["after"]),
            **given(canary=group["canary"].number(0), max_unavailable=_share(group["max_unavailable"])),
        )

    def _gates(self, gates: Field) -> tuple[Gate, ...]:
        return tuple(gate for entry in gates.nullable().items() if (gate := self._gate(entry)))

    def _gate(self, entry: Field) -> Gate | None:
        if not isinstance(entry.value, dict) or len(entry.value) != 1:
            entry.report(f"must be a map with one key, the kind of gate: {', '.join(_GATES)}")
            return None
        (kind,) = entry.value
        body = entry[kind]
        match kind:
            case "sleep":
                return _sleep(body.nullable())
            case "wait_condition":
                body.mapping(_keys(WaitCondition), required=("name",))
                numbers = given(count=body["count"].number(1), timeout=body["timeout"].number(1))
                return WaitCondition(self._unique_name(body["name"]), **numbers)
            case "approval":
                body.mapping(_keys(Approval), required=("name",))
                return Approval(self._unique_name(body["name"]), body["timeout"].nullable().number(1))
            case "stack":
                document = self._draft.named_by(body, STACK, "StackNotFound")
                return self._stacks.get(document.name) if document else None
        body.report("is not a known gate" + (body.hint(kind, _GATES) or f"; use {', '.join(_GATES)}"), "UnknownGate")
        return None

    def _unique_name(self, field: Field) -> str:
        name = field.text()
        if name is None:
            return ""
        if not _GATE_NAME.fullmatch(name):
            field.report("must be up to 64 letters, digits, '.', '_' or '-', and start with a letter or a digit")
        elif (first := self._gate_names.setdefault(name, field)) is not field:
            line = first.document.line_of(*first.path)
            field.report(f"is a duplicate: the gate on line {line} is {name!r} too", "DuplicateGateName")
        return name


def _sleep(body: Field) -> Sleep:
    body.mapping(_keys(Sleep))
    durations = {key: body[key].number(0, MAX_SLEEP_SECONDS) for key in _keys(Sleep) if key.endswith("_duration")}
    return Sleep(triggers=body["triggers"].nullable().mapping(), **given(**durations))


def _share(field: Field) -> Share | None:
    if not isinstance(field.value, str):
        count = field.number(1)
        return Share(count) if count else None
    if match := re.fullmatch(r"(100|[1-9][0-9]?) ?%", field.value):
        return Share(int(match[1]), percent=True)
    field.report("must be a number of nodes, or a percentage from 1% to 100%")
    return None
