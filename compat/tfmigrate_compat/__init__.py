"""What a legacy script needs inside its own process. Importing this package does not import TensorFlow."""
