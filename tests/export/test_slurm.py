import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def directives(name):
    return [line.removeprefix("#SBATCH ") for line in Path(name).read_text().splitlines() if line.startswith("#SBATCH")]


def test_the_shell_hands_srun_the_arguments_unchanged(export, awkward_arguments, tmp_path):
    assert export("slurm", "train.py", "--workers=3", "--max-steps=5", "--", *awkward_arguments)[0] == 0
    assert b"\r\n" not in Path("train.sbatch").read_bytes()
    srun = tmp_path / "srun"
    srun.write_text(f"#!{sys.executable}\nimport json, os, sys\nprint(json.dumps([os.getcwd(), *sys.argv[1:]]))")
    srun.chmod(0o755)
    variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    folder, *words = json.loads(subprocess.check_output(["bash", Path.cwd() / "train.sbatch"], cwd="/", env=variables))
    assert (folder, words[0]) == (os.getcwd(), "--ntasks=4")
    command = ["tfmigrate", "task", "train.py", "--ps=1", "--workers=3", "--max-steps=5", "--", *awkward_arguments]
    assert words[words.index("tfmigrate") :] == command


@pytest.mark.parametrize(
    ("script", "options", "expected"),
    [
        ("train", ["--cpus=4"], ["--ntasks=3", "--cpus-per-task=4"]),
        ("train", ["--gpus=1"], ["--ntasks=3", "--gpus=2"]),
        ("train", ["--gpus=1", "--workers=4", "--nodes=2"], ["--nodes=2", "--ntasks-per-node=3", "--gpus-per-node=2"]),
        ("mirrored", ["--gpus=2", "--workers=3"], ["--ntasks=3", "--gpus=6"]),
        ("coordinated", ["--gpus=1"], ["--ntasks=4", "--gpus=2", "--no-kill"]),
    ],
)
def test_the_allocation_has_gpus_only_for_the_workers(export, script, options, expected):
    assert export("slurm", f"{script}.py", *options)[0] == 0
    assert directives(f"{script}.sbatch")[2:] == expected


def test_an_edited_file_is_not_overwritten(export):
    assert export("slurm", "train.py")[0] == export("slurm", "train.py")[0] == 0
    Path("train.sbatch").write_text("mine")
    code, _, error = export("slurm", "train.py")
    assert (code, "--force" in error, Path("train.sbatch").read_text()) == (2, True, "mine")
    assert export("slurm", "train.py", "--force")[0] == 0
    assert directives("train.sbatch")[0] == "--job-name=train"


@pytest.mark.parametrize("option", ["--nodes=4", "--name=a\nb", "--mnist=nowhere", "--workers=0", "-otrain.py"])
def test_bad_options_are_refused(export, option):
    assert export("slurm", "train.py", option)[0] == 2
    assert not Path("train.sbatch").exists()
