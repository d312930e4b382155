"""Makes a legacy script's cluster, sessions and synchronous optimizer work, and end.

A training run computes its gradients in the script's own session (`stages`) and sends them to the hub (`member`), a
thread of the first parameter server. The hub decides when to go on (`rounds`), applies the update and answers with the
new weights (`hub`). Messages travel through a local socket (`sockets`), or else through TensorFlow's server (`queues`).
"""

from tfmigrate_compat.sync.effects import is_training
from tfmigrate_compat.sync.optimizer import SyncReplicasOptimizer
from tfmigrate_compat.sync.runtime import install, leave

__all__ = ["SyncReplicasOptimizer", "install", "is_training", "leave"]
