from pathlib import Path

import pytest

from tfmigrate_sync.convert.output import check_folder, write_folder
from tfmigrate_sync.errors import Refusal

SCRIPT, HELPER = Path("train.py"), Path("support/helper.py")


def test_converting_again_replaces_its_own_files_and_keeps_the_users(tmp_path):
    write_folder(tmp_path, {SCRIPT: "first", HELPER: "first"})
    (tmp_path / "results.txt").write_text("mine")
    check_folder(tmp_path, [], force=False, names=[SCRIPT])
    write_folder(tmp_path, {SCRIPT: "second"})
    assert (tmp_path / SCRIPT).read_text() == "second"
    assert (tmp_path / "results.txt").read_text() == "mine"
    assert not (tmp_path / HELPER).exists()


def test_a_file_of_the_users_is_not_replaced_by_a_new_one_of_that_name(tmp_path):
    write_folder(tmp_path, {SCRIPT: "first"})
    (tmp_path / "requirements.txt").write_text("mine")
    with pytest.raises(Refusal, match=r"requirements\.txt: this file is your own"):
        check_folder(tmp_path, [], force=False, names=[SCRIPT, Path("requirements.txt")])


def test_force_keeps_an_edited_file_that_it_has_no_reason_to_replace(tmp_path):
    write_folder(tmp_path, {SCRIPT: "first", HELPER: "first"})
    (tmp_path / HELPER).write_text("edited")
    check_folder(tmp_path, [], force=True, names=[SCRIPT])
    write_folder(tmp_path, {SCRIPT: "second"})
    assert (tmp_path / HELPER).read_text() == "edited"


def test_a_link_to_the_original_is_never_written_through(tmp_path):
    original, folder = tmp_path / SCRIPT, tmp_path / "out"
    original.write_text("mine")
    folder.symlink_to(tmp_path)
    with pytest.raises(Refusal, match="of the original"):
        check_folder(folder, [original], force=True, names=[SCRIPT])
