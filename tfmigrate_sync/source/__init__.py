"""Reads scripts without running them and without importing TensorFlow."""
