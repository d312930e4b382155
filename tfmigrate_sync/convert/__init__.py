"""Rewrites a legacy script as native TensorFlow 2, from its source and recorded facts."""
