"""A set of outputs replaces the earlier one whole or not at all, and loses no user's file."""

import errno
import json
import shutil
import tempfile
import warnings
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tg_textgraph import InputError
from tg_textgraph.storage import outputs
from tg_textgraph.storage.files import write_text
from tg_textgraph.storage.outputs import NAMES, RECORD, Outputs

FILES = NAMES["taxonomy"]


def write(folder, text, names=FILES, command="taxonomy"):
    with Outputs(command, folder) as run:
        for name in names:
            write_text(run.folder / name, text)


def contents(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def fail_at(patch, turn, error):
    turns, move = count(), outputs._move

    def failing(source, target):
        if next(turns) == turn:
            raise error
        move(source, target)

    patch.setattr(outputs, "_move", failing)


@pytest.mark.parametrize("error", [PermissionError(errno.EACCES, "In use"), KeyboardInterrupt()])
@pytest.mark.parametrize("turn", range(9))
def test_a_failure_at_any_move_leaves_the_earlier_set(tmp_path, monkeypatch, turn, error):
    write(tmp_path, "old")
    (tmp_path / "taxonomy.csv").write_text("edited")
    before = contents(tmp_path)
    fail_at(monkeypatch, turn, error)
    with pytest.raises(type(error)):
        write(tmp_path, "new")
    assert contents(tmp_path) == before
    assert not [path for path in tmp_path.iterdir() if path.is_dir()]


@pytest.mark.filterwarnings("ignore:The earlier")
@pytest.mark.parametrize("turn", range(9))
def test_the_next_command_finishes_the_moves_of_a_killed_one(tmp_path, monkeypatch, turn):
    folder, killed = tmp_path / "out", tmp_path / "killed"
    write(folder, "old")
    (folder / "taxonomy.csv").write_text("edited")
    turns, move = count(), outputs._move

    def copying(source, target):
        if next(turns) == turn:
            shutil.copytree(folder, killed)
        move(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(outputs, "_move", copying)
        write(folder, "new")
    assert not {"old", "new"} <= set(contents(killed).values())
    Outputs("taxonomy", killed)
    assert contents(killed) == dict.fromkeys(FILES, "new") | {"taxonomy-reviewed-1.csv": "edited"}


@given(st.lists(st.tuples(st.sampled_from(["run", "edit", "delete"]), st.sampled_from(FILES))))
def test_no_order_of_runs_and_edits_loses_an_edit(steps):
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        write(folder := Path(name), "first")
        for number, (step, file) in enumerate(steps):
            if step == "edit":
                (folder / file).write_text(f"edit {number}")
            elif step == "delete":
                (folder / file).unlink(missing_ok=True)
            else:
                edits = {text for text in contents(folder).values() if text.startswith("edit")}
                write(folder, f"run {number}")
                assert set(contents(folder).values()) == edits | {f"run {number}"}


def test_a_file_made_during_the_work_is_kept(tmp_path):
    run = Outputs("compare", tmp_path)
    (tmp_path / "comparison.tex").write_text("mine")
    with pytest.warns(UserWarning, match="comparison-reviewed-1.tex"), run:
        write_text(run.folder / "comparison.tex", "new")
    assert contents(tmp_path) == {"comparison.tex": "new", "comparison-reviewed-1.tex": "mine"}


def test_a_set_of_an_earlier_release_is_kept_once(tmp_path):
    (tmp_path / "taxonomy.json").write_text('{"format_version": 2, "root": {}}')
    (tmp_path / "taxonomy.csv").write_text("earlier")
    with pytest.warns(UserWarning, match="is kept as"):
        write(tmp_path, "first")
    write(tmp_path, "second")
    assert contents(tmp_path)["taxonomy-reviewed-1.csv"] == "earlier"
    assert len(contents(tmp_path)) == 6


def test_an_output_that_a_run_lacks_goes_but_a_named_file_stays(tmp_path):
    with Outputs("train", tmp_path) as run:
        write_text(run.folder / "report.html", "old")
        write_text(run.file(tmp_path / "rows.csv"), "rows")
    write(tmp_path, "new", ["model.json"], "train")
    assert contents(tmp_path) == {"model.json": "new", "rows.csv": "rows"}
    with pytest.raises(InputError, match="holds a model from train"):
        Outputs("assign", tmp_path)


def test_links_are_written_through_and_modes_stay(tmp_path):
    write(tmp_path / "out", "old")
    (link := tmp_path / "out/taxonomy.ttl").rename(tmp_path / "site.ttl")
    link.symlink_to(tmp_path / "site.ttl")
    link.chmod(0o600)
    write(tmp_path / "out", "new")
    assert link.is_symlink()
    assert (tmp_path / "site.ttl").read_text() == "new"
    assert link.stat().st_mode & 0o777 == 0o600


def test_a_record_cannot_name_a_file_elsewhere(tmp_path):
    write(tmp_path / "out", "old")
    (tmp_path / "other").write_text("old")
    record = json.loads((tmp_path / "out" / RECORD).read_text())
    record["files"]["../other"] = record["files"]["taxonomy.csv"]
    (tmp_path / "out" / RECORD).write_text(json.dumps(record))
    write(tmp_path / "out", "new")
    assert (tmp_path / "other").exists()
