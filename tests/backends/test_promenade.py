import pytest

from deployment_strategies.errors import Refused
from shipyard_backends.promenade import Promenade
from tests.backends.fakes.design import TOKEN, DesignServer, document
from tests.backends.fakes.promenade import SINGLETONS, FakePromenade


def test_validation_passes_on_promenades_errors():
    documents = [document(f"promenade/{kind}/v1", "only") for kind in SINGLETONS]
    with DesignServer() as designs, FakePromenade(TOKEN) as fake:
        service = fake.service("Promenade")
        assert Promenade(service, designs.publish("1", documents)).validate_design(10) == []
        (finding,) = Promenade(service, designs.publish("2", documents[1:])).validate_design(10)
    assert (finding.level, finding.source) == ("Error", "Promenade")
    assert "Docker" in finding.message


def test_the_check_proves_the_credentials():
    with FakePromenade() as fake:
        promenade = Promenade(fake.service("Promenade"), "")
        assert fake.url in promenade.check()
        fake.authorise = bool
        with pytest.raises(Refused, match="401"):
            promenade.check()
