"""A simulated site behind the same protocols as the real ones. It runs only when asked for by name."""
