"""Gives the target nodes the Kubernetes labels of the committed documents."""

from airflow.sdk import chain

from operators import tasks
from operators.step import action_dag

with action_dag("relabel_nodes", __doc__) as dag:
    chain(
        tasks.preflight(),
        tasks.validate_design(),
        tasks.relabel_nodes(),
        tasks.record_result(),
    )
