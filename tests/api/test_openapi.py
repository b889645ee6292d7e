"""Requests made up from the OpenAPI document, sent to the application in this process."""

import re

import hypothesis
import pytest
import schemathesis
from schemathesis.specs.openapi import checks

from shipyard_api.policy import PREFIX
from tests.api.fake_airflow import fake_airflow
from tests.api.harness import API, in_process
from tests.api.sites import GATES, site
from tests.conftest import ROOT

CHECKS = [
    schemathesis.checks.not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def service(tmp_path_factory, postgresql):
    # PostgreSQL refuses more than SQLite does.
    with (
        fake_airflow() as airflow,
        in_process(tmp_path_factory.mktemp("api"), postgresql.new_database(), airflow) as api,
    ):
        api.admin.commit(site(policy=GATES))
        api.admin.start()
        yield api


def test_no_generated_request_breaks_the_server_or_the_document(service):
    schema = schemathesis.openapi.from_wsgi(f"{API}/openapi.json", service.app)
    schema.validate()
    (action,) = service.admin.get("/actions").json()
    real = {"action_id": action["id"], "step_id": "preflight", "gate": "go"}
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) == sum(map(len, service.openapi["paths"].values())) - 1  # all but the document itself

    for operation in operations:
        for mode in schemathesis.GenerationMode:

            @hypothesis.settings(
                max_examples=6, suppress_health_check=list(hypothesis.HealthCheck), phases=[hypothesis.Phase.generate]
            )
            @hypothesis.given(operation.as_strategy(mode), hypothesis.strategies.booleans())
            def check(case, use_real_names):
                if use_real_names:
                    case.path_parameters |= {name: real[name] for name in real.keys() & case.path_parameters.keys()}
                case.call_and_validate(headers={"X-Auth-Token": service.admin.token}, checks=CHECKS)

            check()


def test_the_manual_lists_every_route_with_its_rule(service):
    rows = re.findall(r"^\| `(\w+) (/\S+)` \|.*?\| `?(\w+)`? \|", (ROOT / "docs/api.md").read_text(), re.MULTILINE)
    assert set(rows) == {
        (method.upper(), path.removeprefix(API), operation.get("x-policy-rule", "none").removeprefix(PREFIX))
        for path, methods in service.openapi["paths"].items()
        for method, operation in methods.items()
    }
