"""Applies the labels and software of the last successful revision again. Reinstalls no node."""

from airflow.sdk import chain

from operators import tasks
from operators.step import StepOperator, StrategyOperator, action_dag

with action_dag("rollback_site", __doc__) as dag:
    chain(
        tasks.preflight(),
        tasks.validate_design(),
        StepOperator(task_id="show_difference", doc_md="Records what will change, before anything does."),
        tasks.relabel_nodes(),
        StrategyOperator(
            task_id="group_sleeps", doc_md="Lets each group's `update_rollback_duration` pass, in the strategy's order."
        ),
        tasks.apply_software(),
        tasks.after_software(),
        tasks.record_result(),
    )
