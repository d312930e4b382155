"""The names by which a script's text shows that it has to do with a cluster."""

import re
from typing import Literal

STRATEGIES: dict[str, Literal["mirrored", "parameter_server"]] = {
    "MultiWorkerMirroredStrategy": "mirrored",
    "ParameterServerStrategy": "parameter_server",
}
_CLUSTER_NAMES = re.compile(rf"\b(ClusterSpec|Server|replica_device_setter|{'|'.join(STRATEGIES)})\b")


def names_cluster(text: str) -> bool:
    return bool(_CLUSTER_NAMES.search(text))
