import jinja2
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from deployment_strategies.nodes import Node
from shipyard_design.cloud_init import MissingValue
from shipyard_design.images import check_images, load_images
from shipyard_design.problems import DesignError
from tests.backends.ironic_sites import IMAGE, image_document, node_document, rendered_of, site_of
from tests.design.building import document

NODE = Node("n1", "rack1", ("a", "b"), {"x.io/z": "1", "k": "2"}, ("gpu", "compute"), {"oam": "192.0.2.1"})
SURROUNDINGS = [
    document("drydock/HostProfile/v1", "gpu", {}),
    document("drydock/HostProfile/v1", "compute", {}),
    document(
        "shipyard/RolloutPolicy/v1", "policy", {"groups": {"g": {"after": [{"wait_condition": {"name": "join"}}]}}}
    ),
]


def problems(*documents):
    return [problem.message for problem in check_images(rendered_of([*SURROUNDINGS, *documents]), [NODE])]


def user_data(tree, gates=None, **more):
    image = load_images(rendered_of([image_document(user_data=tree, **more)])).for_node(NODE)
    return image.config_drive(NODE, gates or {})["user_data"]


def test_a_site_without_images_has_no_problems():
    assert problems() == []


@pytest.mark.parametrize(
    ("profiles", "chosen"), [(("gpu", "compute"), "gpu"), (("other", "compute"), "compute"), (("other",), "default")]
)
def test_the_nearest_profile_wins(profiles, chosen):
    documents = [image_document(name, host_profiles=[name]) for name in ("compute", "gpu")]
    images = load_images(rendered_of([image_document("default"), *documents]))
    assert images.for_node(Node("n", profiles=profiles)).document.name == chosen


def test_node_and_gate_values_are_filled_and_other_languages_are_left_alone():
    lines = [
        "j <<node.name>> <<node.rack>> <<node.addresses.oam>> <<node.tags>> <<node.labels>> <<node.labels.x.io/z>>",
        "<<gate.join.curl>> && echo <<gate.join.url>>",
        "cat <<EOF >>${HOME}/f\n$((1<<3)) {{ v1.region }}\nEOF",
    ]
    text = user_data({"runcmd": lines}, {"join": {"url": "U", "curl": "curl U"}})
    assert text.startswith("#cloud-config\n")
    filled = ["j n1 rack1 192.0.2.1 a,b k=2,x.io/z=1 1", "curl U && echo U", lines[2]]
    assert yaml.safe_load(text) == {"runcmd": filled}


def test_all_signals_become_items_of_a_list_or_lines_of_a_file():
    tree = {"ssh_authorized_keys": ["mine", "<<gate.join.data>>"], "write_files": [{"content": "<<gate.join.data>>"}]}
    filled = yaml.safe_load(user_data(tree, {"join": {"data": {"b": "two", "a": "one"}}}))
    assert filled == {"ssh_authorized_keys": ["mine", "one", "two"], "write_files": [{"content": "one\ntwo"}]}


@pytest.mark.parametrize("name", ["gate.join.data", "gate.join.data.a", "gate.other.url", "node.boot_mac"])
def test_a_missing_value_is_never_filled_with_nothing(name):
    with pytest.raises(MissingValue, match=name):
        user_data({"ssh_authorized_keys": [f"<<{name}>>"]}, {"join": {"data": {}}})


SYNTAX = [
    "{{ 7*7 }}",
    "{% raw %}",
    "{#",
    "<<node.name>>",
    "\nruncmd: [x]",
    '"',
    "'",
    "\\",
    "\n...\n",
    "null",
    "*a",
    " ",
]


@given(st.lists(st.sampled_from(SYNTAX) | st.text(max_size=5)).map("".join), st.booleans())
def test_a_signal_stays_data(signal, jinja):
    def tree(data, host):
        return {"write_files": [{"content": data}], "runcmd": [["join", data]], "fqdn": host}

    own_jinja = "{{ v1['host'] }}"
    text = user_data(tree("<<gate.join.data.a>>", own_jinja), {"join": {"data": {"a": signal}}}, jinja=jinja)
    if jinja:
        assert text.startswith("## template: jinja\n#cloud-config\n")
        text = jinja2.Template(text, keep_trailing_newline=True).render(v1={"host": "h"})
    assert yaml.safe_load(text) == tree(signal, "h" if jinja else own_jinja)


DATA = "<<gate.join.data.a>>"


@pytest.mark.parametrize(
    ("tree", "allowed"),
    [
        ({"runcmd": [["kubeadm", "join", "--token", DATA]]}, True),
        ({"runcmd": [["sh", "-c", 'echo "$1"', "sh", DATA]]}, True),
        ({"users": [{"ssh_authorized_keys": [DATA]}]}, True),
        ({"runcmd": [DATA]}, False),
        ({"runcmd": [f"echo '{DATA}'"]}, False),
        ({"runcmd": [[DATA]]}, False),
        ({"runcmd": [["sudo", "/bin/bash", "-c", DATA]]}, False),
        ({"runcmd": [["sh", "-c", "--", DATA]]}, False),
        ({"bootcmd": [["python3", "-c", DATA]]}, False),
        ({"runcmd": [["ssh", "host", "echo", DATA]]}, False),
        ({"write_files": [{"content": f"token: {DATA}"}]}, False),
        ({"write_files": [{"path": DATA}]}, False),
    ],
)
def test_a_signal_may_go_only_where_nothing_reads_it_as_code(tree, allowed):
    found = problems(image_document(user_data=tree))
    assert ["is sent by a node" in message for message in found] == ([] if allowed else [True])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ({"cloud_init": {}}, "data.cloud_init is not a known key"),
        ({"checksum": "abc"}, "SHA-256"),
        ({"url": "http://user:hunter2@images.example/a"}, "no credentials"),
        ({"host_profiles": []}, "leave it out"),
        ({"host_profiles": ["gpus"]}, "no host profile gpus"),
        ({"user_data": "#cloud-config"}, "must be a map"),
        ({"user_data": {"a": "<<nod.name>>"}}, "<<nod.name>> is not a placeholder"),
        ({"user_data": {"<<node.name>>": 1}}, "in a key"),
        ({"user_data": {"a": "<<gate.joyn.url>>"}}, "names no wait condition"),
        ({"network_data": {"a": ["<<node.addresses.storage>>"]}}, "has no value for n1"),
    ],
)
def test_each_mistake_is_named(data, words):
    [message] = problems(image_document(**data))
    assert words in message
    assert "hunter2" not in message


def test_a_required_key_is_named():
    [message] = problems(document("shipyard/NodeImage/v1", "i", {"url": IMAGE["url"]}))
    assert "data.checksum is required" in message


@pytest.mark.parametrize("data", [{}, {"host_profiles": ["gpu"]}])
def test_two_images_for_the_same_nodes_are_refused(data):
    with pytest.raises(DesignError, match="is already the"):
        load_images(rendered_of([image_document("one", **data), image_document("two", **data)]))


def test_loading_a_site_checks_its_images():
    with pytest.raises(DesignError, match=r"site\.yaml:\d+: .*<<node\.addresses\.oam>> has no value for n1"):
        site_of([node_document("n1", None), image_document(user_data={"fqdn": "<<node.addresses.oam>>"})])
