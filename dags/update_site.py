"""Installs the nodes that are new, leaves the rest untouched, and applies the software."""

from airflow.sdk import chain

from operators import tasks
from operators.step import StepOperator, action_dag

with action_dag("update_site", __doc__) as dag:
    chain(
        tasks.preflight(),
        tasks.validate_design(),
        tasks.verify_site(),
        StepOperator(
            task_id="verify_nodes_exist",
            doc_md="Stops if the provisioner has lost its machines and would reboot live ones.",
        ),
        tasks.prepare_site(),
        tasks.deploy_nodes(),
        tasks.apply_software(),
        tasks.after_software(),
        tasks.record_result(),
    )
