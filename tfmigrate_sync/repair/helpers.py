"""Functions that a repair copies into the user's code. Each needs only modules that it names itself."""

import json
import os
import subprocess
import sys
import threading
from typing import Any


def join_cluster(config: dict) -> dict:
    """This task's TF_CONFIG: the one that it was given, else that of task $TASK_INDEX among the hosts of `config`."""
    if os.environ.get("TF_CONFIG"):
        return json.loads(os.environ["TF_CONFIG"])
    if "TASK_INDEX" not in os.environ:  # then it trains alone
        return {"cluster": {"worker": ["localhost"]}, "task": {"type": "worker", "index": 0}}
    hosts = config["cluster"]
    tasks = [{"type": job, "index": index} for job in ("chief", "worker") for index in range(len(hosts.get(job, [])))]
    config = {**config, "task": tasks[int(os.environ["TASK_INDEX"])]}
    os.environ["TF_CONFIG"] = json.dumps(config)
    return config


def sharded_by_examples(dataset: Any) -> Any:
    """By default each worker would get whole files, and there are too few of them."""
    from tensorflow import data

    options = data.Options()
    options.experimental_distribute.auto_shard_policy = data.experimental.AutoShardPolicy.DATA
    return dataset.with_options(options)


def start_tasks(cluster: dict, *command: str, **variables: str) -> None:
    """Runs a script as every task of a cluster on this machine, all at once, and shows what each prints."""
    tasks: dict[str, subprocess.Popen] = {}
    ended = threading.Event()

    def show(name: str, task: subprocess.Popen) -> None:
        for line in task.stdout or []:
            print(f"{name} | {line}", end="", flush=True)
        # Without a task that failed the others would wait for ever, and parameter servers never end.
        if task.wait() or ("ps" in cluster and name == "chief 0") or all(each.poll() == 0 for each in tasks.values()):
            ended.set()

    try:
        for job, index in [(name, at) for name, hosts in cluster.items() for at in range(len(hosts))]:
            config = json.dumps({"cluster": cluster, "task": {"type": job, "index": index}})
            tasks[f"{job} {index}"] = subprocess.Popen(
                [sys.executable, "-u", *command],
                env={**os.environ, **variables, "TF_CONFIG": config},
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
            )
        readers = [threading.Thread(target=show, args=each) for each in tasks.items()]
        for reader in readers:
            reader.start()
        ended.wait()
        failed = [name for name, task in tasks.items() if task.poll()]
    finally:
        for task in tasks.values():
            task.kill()
    for reader in readers:
        reader.join()
    if failed:
        raise RuntimeError(f"{failed[0]} failed; its output is above")
