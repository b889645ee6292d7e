"""Takes the target nodes out of Kubernetes and etcd, wipes them and installs them again."""

from airflow.sdk import chain

from operators import tasks
from operators.step import StrategyOperator, action_dag

with action_dag("redeploy_server", __doc__) as dag:
    chain(
        tasks.preflight(),
        tasks.validate_design(),
        tasks.verify_site(),
        tasks.check_targets(),
        StrategyOperator(task_id="drain", doc_md="Cordons the nodes and evicts their pods, within `drain_timeout`."),
        StrategyOperator(task_id="wait_for_volumes", doc_md="Waits for the evicted pods' volumes to detach."),
        StrategyOperator(
            task_id="clear_labels", doc_md="Removes the labels, one etcd member at a time, checking quorum first."
        ),
        StrategyOperator(
            task_id="leave_etcd", doc_md="Removes the nodes from every etcd cluster, and waits for those to be healthy."
        ),
        StrategyOperator(task_id="destroy", doc_md="Wipes the servers, and only then deletes their Nodes."),
        StrategyOperator(task_id="reinstall", doc_md="Prepares, deploys and joins each server."),
        tasks.record_result(),
    )
