"""The code that runs inside the tasks of the two programs. Only `probe` and `source` load without TensorFlow."""
