import pytest

from shipyard_backends.simulator import home
from tests.runtime.engine_room import EngineRoom, SteeredClock


@pytest.fixture
def new_room(tmp_path_factory, monkeypatch):
    clocks = {}
    monkeypatch.setattr(home, "open_clock", lambda folder, speed: clocks[folder.parent])

    def make(database_url=None, **settings):
        folder = tmp_path_factory.mktemp("room")
        clocks[folder] = SteeredClock(time=1000)
        return EngineRoom(folder, database_url, clocks[folder], **settings)

    return make


@pytest.fixture
def room(new_room):
    return new_room()
