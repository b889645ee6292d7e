"""Just enough of Keystone to hand out tokens and let them expire."""

import secrets

from shipyard_backends.settings import KeystoneSettings
from tests.backends.fakes.server import FakeServer

PASSWORD = "throw-away"


class FakeKeystone(FakeServer):
    """Give `is_valid` to another fake as its `authorise`. `catalog` maps service types to URLs."""

    def __init__(self):
        super().__init__({"POST /v3/auth/tokens": self._issue})
        self.catalog = {}
        self.tokens = set()

    def settings(self, username="shipyard", password=PASSWORD):
        return KeystoneSettings(auth_url=self.url, username=username, password=password, project_name="service")

    def is_valid(self, token):
        return token in self.tokens

    def expire_tokens(self):
        self.tokens.clear()

    def _issue(self, request):
        if request.json["auth"]["identity"]["password"]["user"]["password"] != PASSWORD:
            return 401, {"error": {"code": 401, "message": "The request you have made requires authentication."}}
        token = secrets.token_hex()
        self.tokens.add(token)
        catalog = [
            {"type": kind, "endpoints": [{"interface": "internal", "url": url}]} for kind, url in self.catalog.items()
        ]
        return 201, {"token": {"expires_at": "2999-01-01T00:00:00Z", "catalog": catalog}}, {"X-Subject-Token": token}
