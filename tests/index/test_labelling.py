"""Label and field tables against a collection, on both stores."""

import json

import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

import mwes
from mwes.cli.main import main
from mwes.index.labels import resolve_names
from tests.formats.files import saved
from tests.samples import action, moved


@pytest.fixture
def takes(location, tmp_path):
    """take and other, at 120 and 25 fps, from the folder mon. Each lasts 2 s."""
    (tmp_path / "mon").mkdir()
    for name, kind, fps in (("take", "kick", 120), ("other", "wave", 25)):
        positions = action(kind).positions[:50]
        frames = positions[[frame * 50 // (2 * fps) for frame in range(2 * fps)]]
        mwes.write(moved(action(kind), frames, fps=fps), tmp_path / "mon" / f"{name}.npz")
    with mwes.open(location) as collection:
        collection.add(tmp_path / "mon")
        yield collection


def labels(collection, name="take"):
    return [tuple(label) for label in collection.entry(mwes.Name(name)).labels]


def run(collection, *words):
    return CliRunner().invoke(main, [*map(str, words), "-c", collection.location], catch_exceptions=False)


def test_times_are_read_with_their_unit_or_leave_the_labels_alone(takes, tmp_path):
    def label(content):
        return takes.label(saved(tmp_path / "a.csv", content))

    label("name,label,start_frame,end_frame\ntake,a,60,180\nother,a,5,25")
    assert (labels(takes), labels(takes, "other")) == ([("a", 0.5, 1.5)], [("a", 0.2, 1)])
    label("name,label,in,out\nother,b,00:00:00:05,00:00:01:20")
    assert labels(takes, "other") == [("b", 0.2, 1.8)]
    label("name,label\ntake,whole\n")
    label('name,label,start_ms,end_ms\ntake,c,"1,200","2,010"')
    expected = [("whole", None, None), ("c", 1.2, 2)]
    assert labels(takes) == expected
    for content, cause in [
        ("name,label,start,end\nother,d,0,1\ntake,d,0,1500", "column 'end', but take lasts 2.0 s"),
        ("name,label,start,end\ntake,d,00:00:00:05,00:00:01:20", "column 'end' need a rate"),
        ("name,label,start_sample,end_sample\ntake,d,0,2", "column 'start_sample'"),
        ('name,label,start,end\ntake,d,0,"1,200"', "column 'end': 1,200 may be"),
    ]:
        with pytest.raises(mwes.Error, match=cause):
            label(content)
    assert labels(takes) == expected and labels(takes, "other") == [("b", 0.2, 1.8)]


def test_a_name_in_another_folder_is_unknown(takes, tmp_path):
    (tmp_path / "tue").mkdir()
    for name in ("tue/take.npz", "tue\\take", "last/mon/take.npz", str(tmp_path / "tue" / "take.npz")):
        assert takes.label({name: "wrong", "other": "x"}).unknown == [name]
    assert takes.label({"D:\\mon\\take.npz": "a", "D:\\tue\\take.npz": "wrong"}).unknown == [
        "D:\\tue\\take.npz"
    ]
    assert labels(takes) == [("a", None, None)]
    for name in (
        "mon/take.npz",
        "./take.npz",
        "Mon\\TAKE",
        str(tmp_path / "mon" / "take.npz"),
        "C:\\takes\\take.npz",
    ):
        assert takes.label({name: "right"}) == (1, 1, [])


def test_lists_data_frames_and_workbooks_and_the_count_replaced(takes, tmp_path):
    assert takes.label({"take": ["a", "b"], "other": None}).replaced == 0
    assert labels(takes) == [("a", None, None), ("b", None, None)] and not labels(takes, "other")
    frame = pd.DataFrame(
        {"name": ["take"] * 2, "label": [["b", "c"], 7], "start": [None, 0.5], "end": [None, 1.2]}
    )
    count, recordings, unknown = done = takes.label(frame)
    assert (count, recordings, unknown, done.replaced) == (3, 1, [], 1)
    assert labels(takes) == [("b", None, None), ("c", None, None), ("7", 0.5, 1.2)]
    book = openpyxl.Workbook()
    for sheet, name in ((book.active, "take"), (book.create_sheet(), "other")):
        sheet.append(["Name", "Label"])
        sheet.append([name, 3])
    book.save(tmp_path / "a.xlsx")
    assert (
        "2 labels on 2 recordings, in place of 2 earlier" in run(takes, "label", tmp_path / "a.xlsx").stdout
    )
    assert json.loads(run(takes, "label", tmp_path / "a.xlsx", "--json").stdout)["replaced"] == 0
    assert takes.label(pd.Series({"other": "x"}), append=True).replaced == 0
    assert labels(takes, "other") == [("3", None, None), ("x", None, None)]


def test_the_encoding_that_was_taken_is_said_and_can_be_overruled(takes, tmp_path):
    table = saved(tmp_path / "a.csv", "name,label\ntake,прыжок\nother,прыжок\n".encode("cp1251"))
    for verb in ("label", "describe", "evaluate"):
        assert "1251" in run(takes, verb, table).stderr
        assert "1251" not in run(takes, verb, table, "--encoding", "cp1251").stderr
        assert "not utf-8" in run(takes, verb, table, "--encoding", "utf-8").stderr
        assert "no encoding" in run(takes, verb, table, "--encoding", "hex").stderr
    assert labels(takes) == [("прыжок", None, None)]
    takes.label(table, encoding="koi8-r")
    assert labels(takes)[0][0] == "прыжок".encode("cp1251").decode("koi8-r")


def test_fields_filter_by_equality_and_range_and_a_second_table_adds_to_them(takes, tmp_path):
    def names(**fields):
        return takes.names(mwes.Filter(fields=fields))

    content = "File;Subject;Mass;Date\nmon/take.npz;007;101,5;5.3.2024\nother;7;9,5;23.11.2023\ngone;1;;\n"
    result = run(takes, "describe", saved(tmp_path / "a.csv", content), "--json")
    done = {"fields": ["subject", "mass", "date"], "recordings": 2, "replaced": 0, "unknown": ["gone"]}
    assert (json.loads(result.stdout), result.exit_code) == (done, 1)
    assert names(subject="007") == names(mass={">": 10}) == names(date={">=": "2024-01-01"}) == ["take"]
    assert takes.describe({"take": {"side": "left", "mass": None}, "other": {"subject": "S2"}}).replaced == 2
    assert [entry.fields for entry in takes.entries()] == [
        {"subject": "S2", "mass": 9.5, "date": "2023-11-23"},
        {"subject": "007", "date": "2024-03-05", "side": "left"},
    ]
    with pytest.raises(mwes.Error, match="two rows, with the side"):
        takes.describe({"name": ["other", "take", "take.npz"], "side": ["left", "left", "right"]})
    with pytest.raises(mwes.Error, match="limit is 200"):
        takes.describe({"take": dict.fromkeys(range(201), 1)})
    assert names(side="left") == ["take"] and takes.check() == []


def test_names_resolve_where_they_mean_one_recording():
    known = ["day1/walk", "day2/walk", "day2/Run", "v1.2", "duet#person1", "jump", "Jump"]
    given = [
        "day1\\walk.bvh",
        "run",
        "C:/takes/day2/run.C3D",
        "v1.2",
        "duet.skeleton#person1",
        "Jump",
        "Jump.bvh",
    ]
    expected = ["day1/walk", "day2/Run", "day2/Run", "v1.2", "duet#person1", "Jump", "Jump"]
    unknown = ["walk", "JUMP", "swim", "day3/run"]
    assert resolve_names(given + unknown, known) == dict(zip(given, expected, strict=True))
