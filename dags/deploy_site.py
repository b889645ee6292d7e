"""Installs the site's nodes by its strategy, then applies its software."""

from airflow.sdk import chain

from operators import tasks
from operators.step import action_dag

with action_dag("deploy_site", __doc__) as dag:
    chain(
        tasks.preflight(),
        tasks.validate_design(),
        tasks.verify_site(),
        tasks.prepare_site(),
        tasks.deploy_nodes(),
        tasks.apply_software(),
        tasks.after_software(),
        tasks.record_result(),
    )
