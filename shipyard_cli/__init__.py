"""The shipyard command and its Python client."""
