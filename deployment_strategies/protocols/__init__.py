"""What back ends implement. Every method may raise Unavailable or Refused, and raises nothing else."""
