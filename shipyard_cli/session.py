"""Gives a command its client, made from the global options."""

import logging

import click
from click.core import ParameterSource

from shipyard_cli.client import Client
from shipyard_cli.transport import log


def client(ctx: click.Context) -> Client:
    root = ctx.find_root()
    if "shipyard.client" not in root.meta:
        if root.params["debug"]:
            logging.basicConfig(format="Debug: %(message)s")
            log.setLevel(logging.DEBUG)
        typed = {name for name in root.params if root.get_parameter_source(name) is ParameterSource.COMMANDLINE}
        # Whoever names a user means that user, and not the one whose token is in the environment.
        stale = {"os_auth_token": None} if "os_username" in typed and "os_auth_token" not in typed else {}
        root.meta["shipyard.client"] = root.with_resource(Client.from_settings(root.params | stale))
    made: Client = root.meta["shipyard.client"]
    return made
