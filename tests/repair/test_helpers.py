import json
import os

import pytest

from tfmigrate_sync.repair.helpers import join_cluster, start_tasks

CONFIG = {"cluster": {"worker": ["a:1", "b:1"], "chief": ["c:1"]}, "task": {"type": "chief", "index": 0}}


def test_a_task_takes_its_place_from_the_environment(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    assert len(join_cluster(CONFIG)["cluster"]["worker"]) == 1 and not os.environ
    os.environ["TASK_INDEX"] = "2"
    assert (
        join_cluster(CONFIG) == CONFIG | {"task": {"type": "worker", "index": 1}} == json.loads(os.environ["TF_CONFIG"])
    )
    os.environ["TF_CONFIG"] = '{"given": 1}'
    assert join_cluster(CONFIG) == {"given": 1}


def test_the_tasks_end_with_the_chief_or_with_the_first_failure(write_script, capsys):
    script = write_script("""
        import json, os, signal, sys
        if json.loads(os.environ["TF_CONFIG"])["task"]["type"] != "chief":
            signal.pause()
        print(os.environ["WORD"])
        sys.exit(int(sys.argv[1]))
    """)
    start_tasks(CONFIG["cluster"] | {"ps": ["d:1"]}, str(script), "0", WORD="done")
    assert capsys.readouterr().out == "chief 0 | done\n"
    with pytest.raises(RuntimeError, match="chief 0 failed"):
        start_tasks(CONFIG["cluster"], str(script), "1", WORD="")
