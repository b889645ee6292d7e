"""The tasks that several DAGs share."""

from airflow.sdk import TriggerRule

from operators.step import StepOperator, StrategyOperator


def preflight() -> StepOperator:
    return StepOperator("preflight", "Checks every back end that this action needs, as `shipyard doctor` does.")


def validate_design() -> StepOperator:
    return StepOperator("validate_design", "Renders the revision, and asks each back end for its opinion of it.")


def verify_site() -> StepOperator:
    return StepOperator("verify_site", "Has the provisioner check that it can install servers.")


def prepare_site() -> StepOperator:
    return StepOperator("prepare_site", "Has the provisioner set up the site's networks, keys and repositories.")


def deploy_nodes() -> StepOperator:
    return StrategyOperator("deploy_nodes", "Prepares, deploys and joins nodes by the strategy. See the Rollout tab.")


def check_targets() -> StepOperator:
    return StepOperator("check_targets", "Finds all that speaks against wiping the targets, and changes nothing.")


def relabel_nodes() -> StepOperator:
    return StepOperator("relabel_nodes", "Gives nodes the Kubernetes labels that the documents give them.")


def apply_software() -> StepOperator:
    return StepOperator("apply_software", "Applies the manifest, and lists the releases.")


def after_software() -> StepOperator:
    return StepOperator("after_software", "Waits at the RolloutPolicy's `after_software` gates.")


def record_result() -> StepOperator:
    return StepOperator(
        "record_result",
        "Ends the action, tags its revision and frees the site. Fails if the action did, so that the run does too.",
        trigger_rule=TriggerRule.ALL_DONE,
    )
