"""Runs the Helm tests of the site's releases."""

from airflow.sdk import chain

from operators import tasks
from operators.step import StepOperator, action_dag

with action_dag("test_site", __doc__) as dag:
    chain(
        tasks.preflight(),
        StepOperator(
            task_id="test_releases", doc_md="Tests the release that the `release` parameter names, or all of them."
        ),
        tasks.record_result(),
    )
