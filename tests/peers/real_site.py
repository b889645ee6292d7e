"""Documents for a site on real Ironic, and a thread that plays the machines which Ironic has installed."""

import contextlib
import threading

from tests.backends.ironic_sites import node_document
from tests.design.building import document
from tests.design.chart_documents import LAYERING_POLICY

QUICK = {
    "physical_provisioner": {
        **dict.fromkeys(["verify_interval", "prepare_node_interval", "deploy_interval", "destroy_interval"], 1),
        "join_wait": 0,
    },
    "kubernetes": {"node_status_interval": 1},
    "kubernetes_provisioner": {},
    "armada": {"manifest": "main"},
}


def node(name, profile="good", labels=None, address=None, tag="workers"):
    addressing = [{"network": "oam", "address": address or "dhcp"}]
    return node_document(name, profile, addressing=addressing, metadata={"owner_data": labels or {}, "tags": [tag]})


def site_documents(ironic, documents, image=None, **values):
    """`values` are keys of the configuration, by section."""
    configuration = {section: keys | values.get(section, {}) for section, keys in QUICK.items()}
    return [
        LAYERING_POLICY,
        document("shipyard/DeploymentConfiguration/v1", "deployment-configuration", configuration),
        *ironic.documents(**(image or {})),
        *documents,
    ]


@contextlib.contextmanager
def machines(ironic, boot):
    """Calls `boot(name)` once each time that Ironic has finished deploying a node."""
    stopped, booted, errors = threading.Event(), set(), []

    def watch():
        while not stopped.wait(0.3):
            active = ironic.call("GET", "/nodes?provision_state=active&fields=name,provision_updated_at")["nodes"]
            for each in active:
                if (installation := (each["name"], each["provision_updated_at"])) not in booted:
                    booted.add(installation)
                    try:
                        boot(each["name"])
                    except Exception as error:
                        errors.append(error)

    thread = threading.Thread(target=watch, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
    assert not errors
