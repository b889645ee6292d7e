"""`python -m shipyard_api` serves the API with the settings that SHIPYARD_CONFIG names."""

import sys

from deployment_strategies.errors import ShipyardError
from shipyard_api.server import serve
from shipyard_runtime.settings import load_settings

try:
    serve(load_settings())
except ShipyardError as error:
    sys.exit(f"Error: {error}")
