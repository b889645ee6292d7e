"""The routes. A responder reads the request, calls shipyard_runtime and shapes the reply."""
