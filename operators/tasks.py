"""The tasks that several DAGs share."""

from airflow.sdk import TriggerRule

from operators.step import StepOperator, StrategyOperator


def preflight() -> StepOperator:
    return StepOperator(
        task_id="preflight", doc_md="Checks every back end that this action needs, as `shipyard doctor` does."
    )


def validate_design() -> StepOperator:
    return StepOperator(
        task_id="validate_design", doc_md="Renders the revision, and asks each back end for its opinion of it."
    )


def verify_site() -> StepOperator:
    return StepOperator(task_id="verify_site", doc_md="Has the provisioner check that it can install servers.")


def prepare_site() -> StepOperator:
    return StepOperator(
        task_id="prepare_site", doc_md="Has the provisioner set up the site's networks, keys and repositories."
    )


def deploy_nodes() -> StepOperator:
    return StrategyOperator(
        task_id="deploy_nodes", doc_md="Prepares, deploys and joins nodes by the strategy. See the Rollout tab."
    )


def check_targets() -> StepOperator:
    return StepOperator(
        task_id="check_targets", doc_md="Finds all that speaks against wiping the targets, and changes nothing."
    )


def relabel_nodes() -> StepOperator:
    return StepOperator(
        task_id="relabel_nodes", doc_md="Gives nodes the Kubernetes labels that the documents give them."
    )


def apply_software() -> StepOperator:
    return StepOperator(task_id="apply_software", doc_md="Applies the manifest, and lists the releases.")


def after_software() -> StepOperator:
    return StepOperator(task_id="after_software", doc_md="Waits at the RolloutPolicy's `after_software` gates.")


def record_result() -> StepOperator:
    return StepOperator(
        task_id="record_result",
        doc_md="Ends the action, tags its revision and frees the site. Fails if the action did, so the run does too.",
        trigger_rule=TriggerRule.ALL_DONE,
    )
