"""Applies the labels and software of the last successful revision again. Reinstalls no node."""

from airflow.sdk import chain

from operators import tasks
from operators.step import StepOperator, StrategyOperator, action_dag

with action_dag("rollback_site", __doc__) as dag:
    chain(
        tasks.preflight(),
        tasks.validate_design(),
        StepOperator("show_difference", "Records what will change, before anything does."),
        tasks.relabel_nodes(),
        StrategyOperator("group_sleeps", "Lets each group's `update_rollback_duration` pass, in the strategy's order."),
        tasks.apply_software(),
        tasks.after_software(),
        tasks.record_result(),
    )
