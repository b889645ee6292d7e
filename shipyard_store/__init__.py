"""The record of revisions, actions and progress, on SQLite or PostgreSQL."""
