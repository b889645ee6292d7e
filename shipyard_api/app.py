"""The WSGI application."""

import falcon

from shipyard_api import envelopes, identity, openapi
from shipyard_api.middleware import Guard, Recorder
from shipyard_api.operations import Resource
from shipyard_api.policy import Policy
from shipyard_api.request import Request
from shipyard_api.resources import actions, documents, gates, service, steps, users, workflows
from shipyard_runtime.runtime import Runtime


def resources(runtime: Runtime) -> list[Resource]:
    modules = (documents, actions, steps, gates, workflows, users, service)
    described = [resource(runtime) for module in modules for resource in module.RESOURCES]
    return [*described, openapi.Document(runtime, described)]


def create_app(runtime: Runtime) -> falcon.App[Request, falcon.Response]:
    """Raises ShipyardError for settings of authentication or policy that cannot work."""
    guard = Guard(identity.authority(runtime), Policy(runtime.settings.auth.policy_file))
    app: falcon.App[Request, falcon.Response] = falcon.App(request_type=Request, middleware=Recorder())
    app.add_middleware(guard)
    app.add_error_handler((Exception, falcon.HTTPError), envelopes.send_error)
    for resource in resources(runtime):
        app.add_route(resource.path, resource)
    return app
