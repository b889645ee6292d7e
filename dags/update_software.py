"""Applies the site's software, and touches no node."""

from airflow.sdk import chain

from operators import tasks
from operators.step import action_dag

with action_dag("update_software", __doc__) as dag:
    chain(
        tasks.preflight(),
        tasks.validate_design(),
        tasks.apply_software(),
        tasks.after_software(),
        tasks.record_result(),
    )
