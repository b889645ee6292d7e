"""The work of each step of an action. Every step is safe to run twice."""
