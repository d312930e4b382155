import json
import re
from pathlib import Path

import pytest
import yaml

from tfmigrate_sync.cluster import tf_config
from tfmigrate_sync.export.files import job_name
from tfmigrate_sync.launch.job import Job

URL = "--install=git+https://git.example/tfmigrate.git"


def replicas():
    return yaml.safe_load(Path("tfjob.yaml").read_bytes())["spec"]["tfReplicaSpecs"]


def container(kind):
    [only] = replicas()[kind]["template"]["spec"]["containers"]
    return only


def installed():
    return json.loads(re.search(r"^RUN (.*)", Path("Dockerfile").read_text(), re.MULTILINE)[1])[3:]


def as_the_kubelet_reads(word):
    """Every variable is taken to be set. After any other `$`, one byte is taken for a letter."""

    def expand(found):
        return b"$" if found[1] == b"$" else b"value" if len(found[1]) > 1 else b"$" + found[1].decode("latin").encode()

    return re.sub(rb"(?s)\$(\([^)]*\)|.)", expand, word.encode()).decode(errors="replace")


def test_the_containers_get_the_arguments_unchanged(export, awkward_arguments):
    assert export("kubernetes", "train.py", URL, "--", *awkward_arguments)[0] == 0
    for kind in "PS", "Worker":
        words = list(map(as_the_kubelet_reads, container(kind)["command"]))
        assert words[:3] + words[words.index("--") + 1 :] == ["tfmigrate", "task", "train.py", *awkward_arguments]
    assert '- "y"' in Path("tfjob.yaml").read_text()


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("train.py", {"PS": (1, "Never", None), "Worker": (3, "Never", 2)}),
        ("mirrored.py", {"Worker": (3, "Never", 2)}),
        ("coordinated.py", {"Chief": (1, "Never", 2), "PS": (1, "Never", None), "Worker": (3, "OnFailure", 2)}),
    ],
)
def test_each_kind_of_script_fits_the_cluster_that_the_operator_makes(export, script, expected):
    assert export("kubernetes", script, URL, "--workers=3", "--gpus=2")[0] == 0
    gpus = {kind: container(kind).get("resources", {}).get("limits", {}).get("nvidia.com/gpu") for kind in replicas()}
    assert {kind: (r["replicas"], r["restartPolicy"], gpus[kind]) for kind, r in replicas().items()} == expected
    assert (container("Worker")["name"], container("Worker")["ports"][0]["name"]) == ("tensorflow", "tfjob-port")
    cluster = {kind.lower(): [f"j-{kind}-{i}.default.svc:2222" for i in range(n)] for kind, (n, *_) in expected.items()}
    config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": 2}})
    assert tf_config.assign(Job(Path(script)), config).cluster == cluster


def test_a_lone_task_is_given_its_own_tf_config(export):
    assert export("kubernetes", "mirrored.py", URL, "--workers=1")[0] == 0
    assert tf_config.assign(Job(Path("mirrored.py")), container("Worker")["env"][0]["value"]).place == ("worker", 0)


def test_the_image_installs_from_the_source_given_and_has_the_scripts_libraries(export, tmp_path):
    assert export("kubernetes", "mirrored.py", URL, "--gpus=1")[0] == 0
    assert installed() == ["tfmigrate[gpu] @ git+https://git.example/tfmigrate.git", "psutil"]
    (wheel := tmp_path / "tfmigrate-1-py3-none-any.whl").touch()
    for source, folder in (wheel, tmp_path), [Path(__file__).parents[2]] * 2:
        code, steps, _ = export("kubernetes", "train.py", f"--install={source}", "--force")
        copies = [json.loads(words) for words in re.findall(r"--from=tfmigrate (.*)", Path("Dockerfile").read_text())]
        assert code == 0 and f"--build-context=tfmigrate={folder}" in steps
        assert copies and all((folder / name).exists() and to.startswith(installed()[0]) for name, to in copies)


def test_mnist_comes_from_the_image_or_a_volume(export):
    Path("data").mkdir()
    for folder in "data", "/shared/mnist":
        assert export("kubernetes", "train.py", URL, "--mnist", folder, "--volume=course:/shared", "--force")[0] == 0
        assert f"--mnist={folder}" in container("Worker")["command"]
        assert container("PS")["volumeMounts"][0]["mountPath"] == "/shared"


@pytest.mark.parametrize("option", ["--mnist=/", "--volume=data", "--image=a b", "--name=Job", "--install=train.py"])
def test_bad_options_are_refused(export, option):
    code, _, error = export("kubernetes", "train.py", URL, option)
    assert (code, option.partition("=")[0] in error, Path("tfjob.yaml").exists()) == (2, True, False)


def test_a_dockerfile_of_the_users_is_kept(export):
    Path("Dockerfile").write_text("mine")
    assert export("kubernetes", "train.py", URL)[0] == 2
    assert (Path("Dockerfile").read_text(), Path("tfjob.yaml").exists()) == ("mine", False)


def test_any_file_name_gives_a_valid_job_name():
    stems = "2_Réseau final", "模型", "x" * 48 + "_y"
    assert [job_name(None, Path(f"{stem}.py")) for stem in stems] == ["reseau-final", "train", "x" * 48]
