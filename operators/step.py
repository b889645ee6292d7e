"""The operators. Each is a thin shell: what a step does, and whether it may run, is decided in shipyard_runtime."""

from datetime import timedelta

from airflow.sdk import DAG, BaseOperator, Context
from airflow.sdk.exceptions import AirflowFailException


def action_dag(name: str, description: str | None) -> DAG:
    return DAG(
        name,
        schedule=None,
        doc_md=f"{description}\n\nStart it with `shipyard create action {name}`. A run started here does nothing.",
        tags=["shipyard"],
        is_paused_upon_creation=False,
        # A retry follows only a kill or an outage, and resumes the step. A step that fails is not retried.
        default_args={"retries": 1000, "retry_delay": timedelta(seconds=2), "owner": "shipyard"},
    )


class StepOperator(BaseOperator):
    """Runs the step that has this task's id, for the action that has this run's id."""

    def execute(self, context: Context) -> None:
        # Imported here, so that parsing a DAG stays cheap.
        from shipyard_runtime.runtime import Runtime
        from shipyard_runtime.settings import load_settings
        from shipyard_runtime.steps.context import StepFailed
        from shipyard_runtime.steps.runner import run_step

        try:
            run_step(Runtime(load_settings()), self.dag_id, context["run_id"], self.task_id, self._echo)
        except StepFailed as failure:
            raise AirflowFailException(str(failure)) from None

    def _echo(self, line: str) -> None:
        self.log.info("%s", line)

    def on_kill(self) -> None:
        # Otherwise execute() carries on until SIGKILL, five seconds later.
        raise SystemExit(1)


class StrategyOperator(StepOperator):
    """A step that runs the rollout engine."""

    ui_color = "#cfe8ff"
