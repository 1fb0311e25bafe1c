"""Deciding what is a run and a job, and joining the reports so that each result counts once."""
