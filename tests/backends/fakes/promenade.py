"""Promenade's API, as read from its source, as far as Shipyard calls it."""

from tests.backends.fakes.server import AirshipFake, named, status_reply

SINGLETONS = ("Docker", "Genesis", "HostSystem", "Kubelet", "KubernetesNetwork")


class FakePromenade(AirshipFake):
    """Like the real one, it wants exactly one document of each kind in `required`."""

    def __init__(self, design_token=None, authorise=None, required=SINGLETONS):
        routes = {
            "POST /validatedesign": self._validate,
            "GET /join-scripts": lambda _: status_reply(400, [], message="Missing parameter"),
            "GET /health": lambda _: (204, ""),
        }
        super().__init__(routes, authorise, design_token)
        self.required = required

    def _validate(self, request):
        if (documents := self.fetch(request.json["href"])) is None:
            problems = ["The design could not be fetched"]
        else:
            wrong = [kind for kind in self.required if len(named(documents, f"promenade/{kind}/")) != 1]
            problems = [f"There must be exactly one promenade/{kind}/v1 document" for kind in wrong]
        entries = [{"message": text, "error": True, "level": "Error", "documents": []} for text in problems]
        code, body = status_reply(400 if entries else 200, entries)
        return code, body | {"code": "400 Bad Request" if entries else "200 OK"}
