"""Asks Keystone about a token, through keystonemiddleware."""

import logging

import webob  # type: ignore[import-untyped]
from keystoneauth1.exceptions import ClientException
from keystonemiddleware import auth_token

from shipyard_api.identity import ANONYMOUS, Caller
from shipyard_backends.settings import KeystoneSettings
from shipyard_runtime.errors import NotReady

TIMEOUT_S = 15
ATTRIBUTES = ("user_id", "user_domain_id", "project_id", "project_domain_id", "is_admin_project")
log = logging.getLogger(__name__)


class TokenChecker:
    """The middleware sees nothing but the token, so no header from the caller can pass for one of its own."""

    def __init__(self, settings: KeystoneSettings, cache_s: int) -> None:
        options = settings.model_dump(exclude={"ca_file"}) | {
            "auth_type": "v3password",
            "password": settings.password.get_secret_value(),
            "www_authenticate_uri": settings.auth_url,
            "cafile": settings.ca_file,
            "http_connect_timeout": TIMEOUT_S,
            "http_request_max_retries": 0,
            "token_cache_time": cache_s,
            "include_service_catalog": False,
            "service_token_roles_required": True,
            "oslo_config_project": "shipyard",
        }
        given = {name: str(value) for name, value in options.items() if value is not None}
        self._middleware = auth_token.AuthProtocol(webob.Response(status=204), given)

    def identify(self, token: str) -> Caller:
        request = webob.Request.blank("/", headers={"X-Auth-Token": token})
        try:
            status = request.get_response(self._middleware).status_code
        except ClientException as error:
            log.error("Keystone could not check a token: %s", error)
            status = 503
        if status == 401:
            return ANONYMOUS
        if status != 204:
            raise NotReady("Unable to check the token", "Keystone is unreachable, or refuses Shipyard's own account")
        user = request.environ["keystone.token_auth"].user
        attributes = {name: value for name in ATTRIBUTES if (value := getattr(user, name)) is not None}
        return Caller(user.username, user.role_names, attributes)
