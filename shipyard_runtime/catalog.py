"""The actions there are. Each DAG in dags/ has these steps in this order, and a test holds the two together."""

from dataclasses import dataclass
from enum import StrEnum


class Need(StrEnum):
    PROVISIONER = "provisioner"
    KUBERNETES = "kubernetes"
    ETCD = "etcd"
    SOFTWARE = "software"
    HEAT = "heat"


@dataclass(frozen=True)
class ActionKind:
    work: tuple[str, ...]
    needs: frozenset[Need]
    applies_revision: bool = False
    exclusive: bool = True  # no other exclusive action may run beside it

    @property
    def needs_strategy(self) -> bool:
        return not {"deploy_nodes", "group_sleeps", "reinstall_groups"}.isdisjoint(self.work)

    @property
    def steps(self) -> tuple[str, ...]:
        return ("preflight", *self.work, RECORD_RESULT)


RECORD_RESULT = "record_result"
# Those that Airflow runs with the strategy operator.
ROLLOUT_STEPS = frozenset(
    {"deploy_nodes", "group_sleeps", "reinstall_groups", "reinstall"}
    | {"drain", "wait_for_volumes", "clear_labels", "leave_etcd", "destroy"}
)
_SOFTWARE = ("apply_software", "after_software")
_NODES = frozenset({Need.PROVISIONER, Need.KUBERNETES})
_SITE = _NODES | {Need.SOFTWARE, Need.HEAT}

ACTIONS = {
    "deploy_site": ActionKind(
        ("validate_design", "verify_site", "prepare_site", "deploy_nodes", *_SOFTWARE), _SITE, applies_revision=True
    ),
    "update_site": ActionKind(
        ("validate_design", "verify_site", "verify_nodes_exist", "prepare_site", "deploy_nodes", *_SOFTWARE),
        _SITE,
        applies_revision=True,
    ),
    "update_software": ActionKind(("validate_design", *_SOFTWARE), _SITE - {Need.PROVISIONER}, applies_revision=True),
    "rollback_site": ActionKind(
        ("validate_design", "show_difference", "relabel_nodes", "group_sleeps", *_SOFTWARE),
        _SITE,
        applies_revision=True,
    ),
    "relabel_nodes": ActionKind(("validate_design", "relabel_nodes"), _NODES | {Need.ETCD}),
    "test_site": ActionKind(("test_releases",), frozenset({Need.SOFTWARE}), exclusive=False),
    "redeploy_server": ActionKind(
        (
            "validate_design",
            "verify_site",
            "check_targets",
            "drain",
            "wait_for_volumes",
            "clear_labels",
            "leave_etcd",
            "destroy",
            "reinstall",
        ),
        _NODES | {Need.ETCD},
    ),
    "redeploy_site": ActionKind(
        ("validate_design", "verify_site", "check_targets", "reinstall_groups"),
        _NODES | {Need.ETCD, Need.HEAT},
    ),
}
