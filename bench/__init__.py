"""Measures tfmigrate beside its peers. docs/figures.md has the method."""
