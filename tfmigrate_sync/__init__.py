"""Runs, converts and verifies TensorFlow 0.x/1.x cluster scripts."""
