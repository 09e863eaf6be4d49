"""The demo changes nothing that it did not make, and can be run again."""

from pathlib import Path

import pytest
from click.testing import CliRunner

import mwes
from mwes.cli.main import main
from tests.formats.files import bvh, saved


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MWES_COLLECTION", raising=False)


def demo(*words, status=0):
    result = CliRunner().invoke(main, ["demo", *words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_the_users_files_and_collection_stay_as_they_are():
    saved(Path("mwes-demo/boxing_01.bvh"), bvh())
    saved(Path("mwes-demo/labels.csv"), "name,label\nboxing_01,mine\n")
    with mwes.open() as collection:
        collection.add("mwes-demo")
        collection.label("mwes-demo/labels.csv")
    before = contents()
    assert "other files" in demo("mwes-demo", status=2) and contents() == before
    said = demo()
    assert f"-c {Path('mwes-demo-2/demo.mwes')}" in said.replace("'", "")
    assert said.partition("of a video, finds")[2].partition("\n")[0].count("ballgame_") == 3
    after = contents()
    assert said.partition('"someone kicks" find ')[2].startswith(("boxing_", "sparring_"))
    assert after.items() >= before.items()
    assert demo() == said and contents() == after


def test_a_second_run_keeps_what_the_user_changed_and_restores_what_is_gone(location, monkeypatch):
    monkeypatch.setenv("MWES_COLLECTION", location)
    assert "serve -c" not in demo()
    table, edited = saved(Path("mwes-demo/labels.csv"), "mine"), saved(Path("mwes-demo/warmup_01.bvh"), bvh())
    Path("mwes-demo/workout_01.bvh").unlink()
    with mwes.open(location) as collection:
        whole = collection.entries()
        collection.label([("boxing_01", "mine"), ("boxing_02", "mine", 0, 1)])
        collection.unlabel("boxing_03")
        before = collection.entries()
        assert "serve -c" not in demo()
        assert collection.entries() == before != whole and len(before) == 36
    assert (table.read_text(), edited.read_text()) == ("mine", bvh())
    assert Path("mwes-demo/workout_01.bvh").exists()


def test_in_a_collection_that_the_user_names_a_namesake_keeps_its_motion_and_labels(location):
    with mwes.open(location) as collection:
        collection.add(saved(Path("mine/boxing_01.bvh"), bvh()))
        collection.label({"boxing_01": "mine"})
        (mine,) = collection.entries()
        demo("-c", location)
        assert collection.entries_named(["boxing_01"]) == [mine]
        assert (len(collection), collection.count(mwes.Filter(labels="boxing"))) == (37, 6)
