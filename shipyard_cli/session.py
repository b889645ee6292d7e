"""Gives a command its client, made from the global options."""

import logging

import click

from shipyard_cli.client import Client
from shipyard_cli.transport import log


def client(ctx: click.Context) -> Client:
    root = ctx.find_root()
    if "shipyard.client" not in root.meta:
        if root.params["debug"]:
            logging.basicConfig(format="Debug: %(message)s")
            log.setLevel(logging.DEBUG)
        root.meta["shipyard.client"] = root.with_resource(Client.from_settings(root.params))
    made: Client = root.meta["shipyard.client"]
    return made
