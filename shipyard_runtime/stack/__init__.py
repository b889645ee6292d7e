"""The embedded stack: the API, Airflow's API server and its scheduler, on loopback."""
