"""Uploads for the tests."""

from tests.design.building import LAYERS, PASSPHRASE, deployment, doc, group, node, take, text_of

SECRET = "hunter2-is-the-passphrase"
GATES = {
    "groups": {
        "all": {
            "before": [{"approval": {"name": "go"}}],
            "after": [{"wait_condition": {"name": "ready", "count": 2, "timeout": 600}}],
        }
    }
}


def site(size=1, secret=SECRET, nodes=2, policy=None, extra=()):
    return text_of(
        LAYERS,
        *deployment([group("all")], policy),
        *(node(f"n{number}", rack="rack1") for number in range(1, nodes + 1)),
        doc("password", secret, PASSPHRASE),
        doc("app", {"size": size}, substitutions=[take("password", ".", ".password", PASSPHRASE)]),
        *extra,
    ).encode()


def widget(name, size=1):
    return text_of(doc(name, {"size": size})).encode()


def broken_site():
    """It can be uploaded, and cannot be rendered."""
    return site(extra=[doc("needy", {}, substitutions=[take("absent", ".", ".x")])])
