"""Settings, the work of each step, and the wiring of store, back ends and Airflow."""
