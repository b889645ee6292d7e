"""One Airflow DAG for each action."""
