"""Tokens and the service catalog. keystoneauth1 is slow to import, so that waits for the first use."""

import functools
from typing import TYPE_CHECKING

from deployment_strategies.errors import Refused, Unavailable
from shipyard_backends.replies import failure_class, root_cause, shorten
from shipyard_backends.settings import KeystoneSettings

if TYPE_CHECKING:
    from keystoneauth1.access import AccessInfo
    from keystoneauth1.identity.v3 import Password


class Keystone:
    def __init__(self, settings: KeystoneSettings, timeout_s: float) -> None:
        self._settings = settings
        self._timeout_s = timeout_s

    def token(self) -> str:
        """Kept between calls, and renewed shortly before it expires."""
        return str(self._access().auth_token)

    def forget_token(self) -> None:
        self._login.invalidate()

    def endpoint(self, service_type: str) -> str:
        interface, region = self._settings.interface, self._settings.region_name
        urls = self._access().service_catalog.get_urls(service_type, interface=interface, region_name=region)
        if not urls:
            self.forget_token()  # the catalog comes with the token, and may be put right meanwhile
            where = f" in region {region}" if region else ""
            raise Refused(f"Keystone's catalog has no {interface} endpoint of type {service_type}{where}")
        return str(urls[0])

    @functools.cached_property
    def _login(self) -> "Password":
        from keystoneauth1.identity import v3

        settings = self._settings
        return v3.Password(
            auth_url=settings.auth_url.rstrip("/").removesuffix("/v3") + "/v3",
            username=settings.username,
            password=settings.password.get_secret_value(),
            project_name=settings.project_name,
            user_domain_name=settings.user_domain_name,
            project_domain_name=settings.project_domain_name,
        )

    def _access(self) -> "AccessInfo":
        from keystoneauth1 import exceptions, session

        settings = self._settings
        verify = str(settings.ca_file) if settings.ca_file else True
        try:
            # A redirect would carry the password along.
            return self._login.get_access(session.Session(verify=verify, timeout=self._timeout_s, redirect=False))
        except exceptions.HttpError as error:
            words = shorten(str(error).replace(settings.password.get_secret_value(), "***"))
            raise failure_class(error.http_status)(f"Keystone gave {settings.username} no token: {words}") from None
        except exceptions.ClientException as error:
            raise Unavailable(f"Keystone at {settings.auth_url} gave no token: {root_cause(error)}") from None
        except (OSError, ValueError) as error:  # the CA file is missing, or the address is malformed
            raise Refused(f"Keystone cannot be called: {error}") from None
