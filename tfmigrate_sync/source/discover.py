"""Which script in a folder sets up a cluster."""

from pathlib import Path

from tfmigrate_sync.errors import Refusal


def find_script(folder: Path) -> Path:
    found = [path for path in sorted(folder.glob("*.py")) if b"ClusterSpec" in path.read_bytes()]
    if len(found) != 1:
        raise Refusal(f"{len(found)} scripts here set up a cluster")
    return found[0]
