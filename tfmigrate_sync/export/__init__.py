"""Writes the files that have a scheduler start `tfmigrate task` once for each task."""
