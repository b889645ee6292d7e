"""Reinstalls a live site in the strategy's order, a few nodes at a time."""

from airflow.sdk import chain

from operators import tasks
from operators.step import StrategyOperator, action_dag

with action_dag("redeploy_site", __doc__) as dag:
    chain(
        tasks.preflight(),
        tasks.validate_design(),
        tasks.verify_site(),
        tasks.check_targets(),
        StrategyOperator(
            task_id="reinstall_groups", doc_md="Drains, wipes and reinstalls each group, within `max_unavailable`."
        ),
        tasks.record_result(),
    )
