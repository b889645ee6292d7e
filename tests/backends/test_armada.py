import pytest

from deployment_strategies.errors import Refused, Unavailable
from deployment_strategies.protocols.software import Applied, Release
from shipyard_backends.armada import Armada
from tests.backends.fakes.armada import FakeArmada
from tests.backends.fakes.design import TOKEN, DesignServer, document
from tests.support import wait_until

DB, WEB = Release("apps", "site-db"), Release("apps", "site-web")


def design(web_replicas=1, charts=("db", "web")):
    return [
        document("armada/Manifest/v1", "full", release_prefix="site", chart_groups=["apps"]),
        document("armada/ChartGroup/v1", "apps", chart_group=list(charts)),
        document("armada/Chart/v1", "db", release="db", namespace="apps"),
        document("armada/Chart/v1", "web", release="web", namespace="apps", values={"replicas": web_replicas}),
    ]


@pytest.fixture
def designs():
    with DesignServer() as server:
        yield server


@pytest.fixture
def fake():
    with FakeArmada(TOKEN) as server:
        yield server


@pytest.fixture
def armada(fake, designs):
    return Armada(fake.service("Armada"), designs.publish("1", design()))


def test_apply_installs_then_skips_then_upgrades(armada, fake, designs):
    assert armada.apply("full", 10) == Applied(installed=(DB, WEB))
    assert armada.apply("full", 10) == Applied()
    designs.publish("1", design(web_replicas=2))
    assert armada.apply("full", 10) == Applied(upgraded=(WEB,))
    assert fake.requests[0].query == {"target_manifest": "full"}
    assert armada.releases(10) == [DB, WEB]
    assert "2 releases" in armada.check(10)


def test_an_apply_that_outlasts_the_call_holds_the_lock_and_is_safe_to_repeat(armada, fake):
    fake.may_finish.clear()
    with pytest.raises(Unavailable, match="did not answer"):
        armada.apply("full", 0.05)
    wait_until(lambda: fake.applies, "the apply")
    for call in lambda: armada.apply("full", 10), lambda: armada.test([DB]):
        with pytest.raises(Unavailable, match="busy"):
            call()
    fake.may_finish.set()
    wait_until(lambda: not fake.cluster_lock.locked(), "the lock")
    assert armada.apply("full", 10) == Applied()


def test_a_failed_chart_and_an_unknown_manifest_are_refusals(armada, fake):
    fake.failing_charts.add("web")
    with pytest.raises(Refused, match=r"deploying charts: \['web'\]"):
        armada.apply("full", 10)
    with pytest.raises(Refused, match="other"):
        armada.apply("other", 10)


def test_a_500_that_is_no_verdict_on_the_charts_is_an_outage(armada, fake, designs):
    fake.outage(status=500, body="<html>proxy error</html>")
    designs.outage()
    for words in "proxy error", "could not be resolved":
        with pytest.raises(Unavailable, match=words):
            armada.apply("full", 10)


def test_a_test_that_fails_with_status_200_has_failed(armada, fake):
    armada.apply("full", 10)
    fake.failing_tests.add(DB.name)
    failures = armada.test([DB, WEB])
    assert list(failures) == [DB]
    assert "FAILED" in failures[DB]
    assert fake.tested == [("apps", "site-db"), ("apps", "site-web")]


def test_a_release_name_stays_one_part_of_the_path(armada, fake):
    armada.test([Release("apps", "../x?cleanup=true")])
    assert (fake.requests[0].path, fake.requests[0].query) == ("/api/v1.0/test/apps/..%2Fx%3Fcleanup%3Dtrue", {})


def test_a_rejected_or_unfetchable_design_has_an_error(armada, designs):
    assert armada.validate_design(10) == []
    designs.outage()
    with pytest.raises(Unavailable, match="cannot fetch the design"):
        armada.validate_design(10)
    designs.publish("1", design(charts=["lost"]))
    assert [finding.message for finding in armada.validate_design(10)] == ["Could not find Chart named lost"]


def test_the_url_may_leave_out_the_api_prefix(fake):
    fake.url = fake.origin
    assert Armada(fake.service("Armada"), "").releases(10) == []
