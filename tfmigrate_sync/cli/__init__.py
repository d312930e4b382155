"""A file per command: parse, call, print. Nothing else prints or exits."""
