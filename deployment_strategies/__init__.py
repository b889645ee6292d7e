"""The rules of a rollout and the protocols that back ends implement. Nothing here does I/O."""
