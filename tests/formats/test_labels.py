import datetime

import openpyxl
import pandas as pd
import pytest

from mwes import Error
from mwes.formats.labels import read_labels, rows_of
from mwes.formats.spans import as_csv
from mwes.formats.times import parse_seconds
from tests.formats.files import saved

ROWS = [
    ("a/Tür", "jump, high", 1.5, 62.25, {"fold": "1"}),
    ("007", "walk", None, None, {"fold": "2"}),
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
    assert [row[:5] for row in read_labels(saved(tmp_path / "labels.csv", content))] == ROWS


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,walk\nb,run", "header row"),
        ("name,label\n", "no labelled row"),
        ("name,label,start,end\na,walk,soon,2", "line 2, column 'start': 'soon' is not a time"),
        ("name,label,start,end\n\na,walk,3,2", "line 3: the end"),
        ("name,label,start,end\na,walk,3,", "both a start and an end"),
        ("name,label,start,end\na,walk,1,5,2,5", "more cells"),
        ("name,label,start\na,walk,10", "column 'start' seems to hold times"),
        ("name,label,t1,t2\na,walk,1,2", "column 't1'"),
        ("name,label,time\na,walk,1.5-3", "column 'time'"),
        ("name,label,frame\na,walk,1", "column 'frame'"),
        ("name,label,start (m),end (m)\na,walk,1,2", r"column 'start \(m\)'"),
        ("name,label,start %,end %\na,walk,1,2", "column 'start %'"),
        ("name,label,alku,loppu\na,walk,0:01,0:02", "column 'alku'"),
        ("name,label,alku (s),loppu (s)\na,walk,1,2", "column 'alku"),
        ("name,label,alku,loppu\na,walk,1,2\na,run,2,3", "column 'alku'"),
        ("name,label,start,end\na,walk,2024-03-05 10:00,2024-03-05 10:01", "column 'start'"),
        ('name,label,start,end\na,walk,"1,200","2,400"', "column 'start': 1,200 may be 1.2 or 1200"),
        ("name,label,start_ms,end_ms\na,walk,1.000,2.000", "may be 1 or 1000"),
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


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("start_ms,end_ms", "1200,90000"),
        ("startMs,endMs", '"1,200","90,000"'),
        ("Start [ms],End", "1.200,90.000"),
        ("t_start,t_end", "1.200,90.000"),
        ("tstart,tstop", '"1,200","90,0"'),
        ("onset,offset", "1200 ms,1.5 min"),
        ("onset,duration", "1.2,88.8"),
        ("Start time in seconds,end", "1.2,90"),
        ("start,Length (ms)", "1.2,88800"),
        ("start (min),end (min)", "0.02,1.5"),
        ("start (min:sec),end (min:sec)", "0:01.2,1:30"),
        ("start_us,end_us", "1200000,90000000"),
        ("Beginn,Ende", "1.2,1m30s"),
        ("start,end,unit", "1200,90000,ms"),
        ("start,end\n,,ms,ms", "1200,90000"),
        ("Begin Time - ss.msec,End Time - ss.msec,Duration - ss.msec", "1.2,90.0,88.8"),
        ("Begin Time - hh:mm:ss.ms,End Time - hh:mm:ss.ms", "00:00:01.200,00:01:30.000"),
        ("Begin Time - msec,End Time - msec", "1200,90000"),
        ("Begin Time - PAL,End Time - PAL", "00:00:01:05,00:01:30:00"),
        ("Begin Time - PAL-50fps,End Time - PAL-50fps", "00:00:01:10,00:01:30:00"),
        ("first frame (50 fps),last frame (50 fps)", "60,4500"),
        ("start_frame,end_frame,fps", "60,4500,50"),
        ("start_frame,end_frame,start,end", "1,2,1.2,90"),
    ],
)
def test_times_are_read_with_their_unit(tmp_path, headings, cells):
    (row,) = read_labels(saved(tmp_path / "a.csv", f"name,label,{headings}\na,walk,{cells}"))
    assert (row.start, row.end, row.frames) == (pytest.approx(1.2), pytest.approx(90), (0, 0))


def test_ntsc_timecodes_skip_frame_numbers(tmp_path):
    (row,) = read_labels(saved(tmp_path / "a.csv", "name,label,in,out\na,walk,00:01:00;02,00:10:00;00"))
    assert (row.start, row.end) == pytest.approx((1800 * 1.001 / 30, 17982 * 1.001 / 30))


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("duration,frames,fps,frame rate", "2.5,300,120,120"),
        ("age,height", "30,180"),
        ("start,end", ","),
        ("start date,end date,from", "2024-03-05,5/6/2024,CMU"),
        ("fold,sin,tot,friend", "1,2,3,4"),
    ],
)
def test_facts_about_a_whole_recording_are_no_times(tmp_path, headings, cells):
    rows = read_labels(saved(tmp_path / "a.csv", f"name,label,{headings}\na,walk,{cells}\na,slow,{cells}"))
    assert [row[:4] for row in rows] == [("a", "walk", None, None), ("a", "slow", None, None)]


def test_elans_tiers_are_labels_and_a_single_file_is_named_by_its_table(tmp_path):
    lines = [
        "Begin Time - msec\tEnd Time - msec\tDuration - msec\tAction\tLegs",
        "0\t500\t500\twave\tstep",
        "500\t900\t400\t\thop",
    ]
    expected = [("take", "wave", 0, 0.5), ("take", "step", 0, 0.5), ("take", "hop", 0.5, 0.9)]
    assert [row[:4] for row in read_labels(saved(tmp_path / "take.txt", "\n".join(lines)))] == expected
    several = [f"{lines[0]}\tFile\tFile Path", *(f"{line}\ttake\t/x/take.eaf" for line in lines[1:])]
    assert [row[:4] for row in read_labels(saved(tmp_path / "all.txt", "\n".join(several)))] == expected


def test_a_workbook_and_programs_tables_give_what_a_text_file_does(tmp_path):
    columns = {
        "name": ["a", 7],
        "label": [["x", "y"], "z"],
        "start": [1.2, None],
        "end": [datetime.timedelta(seconds=62.25), None],
    }
    frame = pd.DataFrame(columns)
    frame.to_csv(tmp_path / "a.csv")
    book = openpyxl.Workbook()
    for row in (
        list(columns),
        *(["a", label, 1.2, datetime.time(0, 1, 2, 250_000)] for label in "xy"),
        [7, "z"],
    ):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "a.xlsx")
    for table in (
        tmp_path / "a.csv",
        tmp_path / "a.xlsx",
        frame,
        columns,
        frame.to_dict("records"),
        frame.to_numpy(),
    ):
        assert [row[:4] for row in rows_of(table)] == [
            ("a", "x", 1.2, 62.25),
            ("a", "y", 1.2, 62.25),
            ("7", "z", None, None),
        ]
    with pytest.raises(Error, match="cannot be opened"):
        read_labels(saved(tmp_path / "b.xlsx", (tmp_path / "a.xlsx").read_bytes()[:900]))


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", "ходьба прыжок"),
        ("cp1250", "chůze dřep"),
        ("cp1250", "kopnięcie ukłon"),
        ("cp932", "歩く ジャンプ"),
        ("cp1252", "Stoß hüpfen"),
        ("utf-8", "ходьба 歩く"),
        ("utf-16-le", "chůze 歩く"),
    ],
)
def test_encodings(tmp_path, caplog, encoding, words):
    content = "name;label\r\n" + "".join(
        f"take_{place};{word}\r\n" for place, word in enumerate(words.split())
    )
    assert [
        row.label for row in read_labels(saved(tmp_path / "a.csv", content.encode(encoding)))
    ] == words.split()
    assert ("--encoding" in caplog.text) == encoding.startswith("cp")


def test_text_that_is_called_a_workbook_is_read(tmp_path):
    assert read_labels(saved(tmp_path / "a.xls", "name\tlabel\na\twalk"))[0].label == "walk"


def test_a_letter_far_down_a_long_table_counts(tmp_path):
    content = "name,label\n" + "take,walk\n" * 30_000 + "take,Tür\n"
    assert read_labels(saved(tmp_path / "a.csv", content))[-1].label == "Tür"
