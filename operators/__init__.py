"""Airflow operators and the UI plugin."""
