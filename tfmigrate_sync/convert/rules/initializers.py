"""Initializers keep their old distributions."""

from tfmigrate_sync.convert.conversion import Conversion
from tfmigrate_sync.convert.stages import Stage
from tfmigrate_sync.convert.tables import redirect

STAGE = Stage.CALLS

_TABLE = {
    "truncated_normal_initializer": "initializers.truncated_normal",
    "initializers.truncated_normal": "initializers.truncated_normal",
    "variance_scaling_initializer": "initializers.variance_scaling",
    "initializers.variance_scaling": "initializers.variance_scaling",
    "glorot_uniform_initializer": "initializers.glorot",
    "initializers.glorot_uniform": "initializers.glorot",
    "glorot_normal_initializer": "initializers.glorot_normal",
    "initializers.glorot_normal": "initializers.glorot_normal",
    **{
        f"contrib.{home}.{old}": f"initializers.{new}"
        for home in ("layers", "slim")
        for old, new in {
            "xavier_initializer": "xavier",
            "xavier_initializer_conv2d": "xavier",
            "variance_scaling_initializer": "he",
        }.items()
    },
}


def apply(conversion: Conversion) -> None:
    redirect(conversion, _TABLE, ignored=("dtype",))
