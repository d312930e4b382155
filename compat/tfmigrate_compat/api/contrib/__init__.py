"""The parts of tf.contrib that neither tf.compat.v1 nor tf-slim has. names.PROVIDERS says where each appears."""
