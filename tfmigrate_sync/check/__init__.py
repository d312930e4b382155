"""Finds what will hang, crash or change in a script, without running it and without importing TensorFlow."""
