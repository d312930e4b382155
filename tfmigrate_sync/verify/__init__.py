"""Runs two programs as black boxes and compares them after each update."""
