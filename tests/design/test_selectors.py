"""Random selectors, well formed and not, against a plain reading of the rules."""

from hypothesis import given
from hypothesis import strategies as st

from shipyard_design.problems import DesignError
from shipyard_design.site import load_site
from tests.design.building import deployment, group, node, parsed

NODES = [
    node("a", rack="r1", tags=["x"], owner_data={"role": "x", "url": "http://h"}),
    node("b", rack="r1", tags=["x", "y"], owner_data={"role": "y"}),
    node("c", rack="r2"),
]
WHO_MATCHES = {
    "node_names": [("a", "a"), ("b", "b"), ("nobody", "")],
    "rack_names": [("r1", "ab"), ("r2", "c"), ("r", "")],
    "node_tags": [("x", "ab"), ("y", "b"), ("", "")],
    "node_labels": [("role: x", "a"), ("role:y", "b"), ({"role": "y"}, "b"), ("url: http://h", "a"), ("role:", "")],
}
WELL_FORMED = st.fixed_dictionaries(
    {}, optional={key: st.lists(st.sampled_from(pairs), max_size=3) for key, pairs in WHO_MATCHES.items()}
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=6) | st.sampled_from(["a", "role: x", ":"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from([*WHO_MATCHES, "x"]), inner),
)


def members(selectors):
    return set(load_site(parsed(*NODES, *deployment([group("g", selectors=selectors)]))).members["g"])


@given(st.lists(WELL_FORMED, max_size=3))
def test_a_group_is_the_union_of_selectors_that_each_match_every_criterion(selectors):
    def matches(name, selector):
        return all(any(name in who for _, who in pairs) for pairs in selector.values() if pairs)

    written = [{key: [value for value, _ in pairs] for key, pairs in selector.items()} for selector in selectors]
    assert members(written) == {name for name in "abc" if any(matches(name, each) for each in selectors or [{}])}


@given(st.lists(ANYTHING, min_size=1, max_size=2))
def test_a_malformed_selector_is_refused_with_its_line_and_never_means_all_nodes(selectors):
    try:
        found = members(selectors)
    except DesignError as error:
        assert all(problem.line for problem in error.problems)
    else:
        assert all(isinstance(values, list) for selector in selectors for values in selector.values())
        assert found != set("abc") or not all(any(selector.values()) for selector in selectors)
