"""Repairs what `check` finds in a TensorFlow 2 script, in a copy."""
