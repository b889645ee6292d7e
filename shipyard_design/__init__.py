"""Site documents in, a typed site out."""
