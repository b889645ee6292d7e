import base64
import hashlib
import importlib.resources
import json
from html.parser import HTMLParser

import pytest

from deployment_strategies.errors import ShipyardError
from deployment_strategies.groups import Criteria
from deployment_strategies.progress import GateState, GroupStage, Stage
from shipyard_runtime import view
from tests.stack import shipyard
from tests.view.samples import hostile_prediction


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.elements, self.code = [], []
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, text):
        if self.cdata_elem in ("style", "script"):
            self.code.append(text)


@pytest.fixture
def hostile_page(tmp_path):
    view.write_page(tmp_path / "plan.html", hostile_prediction())
    return Page(tmp_path / "plan.html")


def test_hostile_text_stays_inside_the_data(hostile_page):
    _style, data, _script = hostile_page.code
    assert "<" not in data
    assert json.loads(data)["rollout"] == json.loads(json.dumps(hostile_prediction()))


def test_the_file_allows_its_own_code_and_loads_nothing(hostile_page):
    style, _data, script = hostile_page.code
    [policy] = [attributes["content"] for _, attributes in hostile_page.elements if "http-equiv" in attributes]
    assert policy.startswith("default-src 'none';")
    assert "unsafe" not in policy and "connect-src" not in policy
    for directive, code in ("style-src", style), ("script-src", script):
        assert f"{directive} 'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}';" in policy
    assert not [tag for tag, attributes in hostile_page.elements if attributes.keys() & {"src", "href"}]


def test_the_page_has_words_for_every_stage_and_criterion():
    model = (importlib.resources.files(view) / "model.js").read_text("utf-8")
    assert [name for name in (*Stage, *GroupStage, *GateState, *vars(Criteria())) if f" {name}: " not in model] == []


def test_a_file_that_cannot_be_written_is_named(tmp_path):
    with pytest.raises(ShipyardError, match=r"cannot write .*missing/plan\.html: No such file"):
        view.write_page(tmp_path / "missing/plan.html", hostile_prediction())


def test_plan_writes_the_prediction_that_it_prints(tmp_path, pytestconfig):
    printed = shipyard("plan", pytestconfig.rootpath / "examples/site", "--json", "--html", tmp_path / "plan.html")
    assert json.loads(Page(tmp_path / "plan.html").code[1])["rollout"] == json.loads(printed)
