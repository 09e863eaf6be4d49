import pytest

from mwes import Error
from mwes.formats.labels import LabelRow, parse_seconds, read_labels, resolve_names
from mwes.formats.spans import as_csv
from tests.formats.files import saved

ROWS = [
    LabelRow("a/Tür", "jump, high", 1.5, 62.25, {"fold": "1"}),
    LabelRow("007", "walk", None, None, {"fold": "2"}),
]


@pytest.mark.parametrize(
    "content",
    [
        'name,label,start,end,fold\na/Tür,"jump, high",1.5,62.25,1\n007,walk,,,2\n',
        "\ufeffMy labels;;\r\n;;\r\nName;LABEL;Start (s);End (s);Fold\r\n"
        "a/Tür;jump, high;1,5;1:02,25;1\r\n;;;\r\n007;walk;;;2",
        "Fold\tFile name\tClass\tFrom\tTo\n"
        "1\ta/Tür \tjump,  high\t0:01.5\t0:01:02.25\n2\t007\twalk\n3\tunlabelled\n".encode("utf-16"),
        "sep=,\rname, label, start [ms], end [ms], fold,\r"
        '"a/Tür", "jump, high", 1500, 62250, 1,\r007,walk,-,-,2,'.encode("cp1252"),
    ],
    ids=["clean", "spreadsheet", "unicode text", "old windows"],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read_labels(saved(tmp_path / "labels.csv", content)) == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,walk\nb,run", "header row"),
        ("name,label\n", "no labelled row"),
        ("name,label,start,end\na,walk,soon,2", "line 2: 'soon' is not a time"),
        ("name,label,start,end\n\na,walk,3,2", "line 3: the end"),
        ("name,label,start,end\na,walk,3,", "both a start and an end"),
        ("name,label,start,end\na,walk,1,5,2,5", "more cells"),
        ("name,label,start_frame,end_frame\na,walk,10,20", "counts frames"),
        ('name,label\na,"walk\nb,run\nc,jump\n', "quote"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(Error, match=cause):
        read_labels(saved(tmp_path / "labels.csv", content))


@pytest.mark.parametrize("text", ["", "-1", "1:75", "nan", "1e999", "1.2.3"])
def test_what_is_not_a_time(text):
    with pytest.raises(Error, match="not a time"):
        parse_seconds(text)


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


def test_labels_that_differ_in_letter_case_are_one(tmp_path, caplog):
    rows = read_labels(saved(tmp_path / "labels.csv", "name,label\na,Walk\nb,walk\nc,walk\nd,RUN\n"))
    assert [row.label for row in rows] == ["walk", "walk", "walk", "RUN"]
    assert "'Walk' is taken as 'walk'" in caplog.text


def test_spans_written_for_a_spreadsheet_read_back(tmp_path):
    spans = [
        {"name": name, "label": label, "start": 1, "end": 2} for name, label in (("-a", "=b"), ("'c", "+"))
    ]
    rows = read_labels(saved(tmp_path / "labels.csv", as_csv(spans)))
    assert [row[:4] for row in rows] == [tuple(span.values()) for span in spans]


def test_a_time_may_have_wide_digits():
    assert parse_seconds("\uff11\uff1a\uff10\uff12\uff0e\uff15") == 62.5
