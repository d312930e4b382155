"""Follows a program's values from its inputs to TensorFlow's cluster calls, without running it.

This is a small interpreter over the syntax tree. It computes with plain data (text, numbers, lists, dicts and the
user's own objects) and treats all else as opaque, so nothing that a script does has an effect. Each value remembers
the inputs that it came from. Where a condition is unknown, both branches are followed and their results merged.
"""
