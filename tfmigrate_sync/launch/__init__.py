"""Plans a local cluster, starts it, watches it and explains a failure."""
