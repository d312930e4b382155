"""What the training script needs beyond stock TensorFlow 2 to compute what it did on TensorFlow 1."""
