"""What the rules' tables say of today's TensorFlow. These fail when it moves."""

import pytest

from tfmigrate_compat.api.names import NOT_PROVIDED, RENAMED
from tfmigrate_sync.check.findings.era import SIGNS_OF_1_X
from tfmigrate_sync.check.findings.late_strategy import STARTERS
from tfmigrate_sync.launch.probe import Probe


class Stock(Probe):
    stock = True


@pytest.mark.slow
def test_the_old_names_are_gone_and_the_starters_start_tensorflow(run_script):
    arguments = {"cast": "1, 'float32'", "expand_dims": "1, 0", "one_hot": "1, 2", "reshape": "1, [1]"}
    arguments |= {"config.list_logical_devices": "", "data.TFRecordDataset": "'a'", "data.Dataset.list_files": "'*'"}
    arguments["data.TextLineDataset"] = "'a'"
    calls = [f"tf.{name}({arguments.get(name, '1' if name.endswith('range') else '[1]')})" for name in STARTERS]
    ran = run_script(
        f"""
        import functools
        import tensorflow as tf
        from tensorflow.python.eager import context

        def has(root, name):
            return functools.reduce(lambda owner, part: getattr(owner, part, None), name.split("."), root) is not None

        signs = {sorted(SIGNS_OF_1_X)}
        print([name for name in signs + {[*RENAMED, *NOT_PROVIDED]} if has(tf, name)])
        print([name for name in signs if not has(tf.compat.v1, name)])

        class Started(BaseException):
            pass

        def start(self):
            raise Started

        context.Context.ensure_initialized = start
        for call in {calls}:
            try:
                eval(call)
                print(call, "did not start it")
            except Started:
                pass
        tf.distribute.MultiWorkerMirroredStrategy
        """,
        workers=1,
        probe=Stock(),
    ).succeeded()
    assert ran.said("worker 0") == ["[]", "[]"]
