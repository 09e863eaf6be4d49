import datetime

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mwes import Error
from mwes.formats.fields import read_fields
from tests.formats.files import saved

ROWS = [
    ("a/Tür", {"subject": "007", "age": 31, "mass": 1072.5, "date": "2024-03-05", "side": "left"}),
    ("12", {"subject": "120", "age": None, "mass": 80, "date": "2024-11-23", "side": "none"}),
]


def column(tmp_path, cells, separator=","):
    lines = [
        f'{name}{separator}"{cell}"' for name, cell in zip(["name", *"abcdef"], ["x", *cells], strict=False)
    ]
    return [row.fields["x"] for row in read_fields(saved(tmp_path / "a.csv", "\n".join(lines)))]


@pytest.mark.parametrize(
    "content",
    [
        "name,subject,age,mass,date,side\na/Tür,007,31,1072.5,2024-03-05,left\n12,120,,80,2024-11-23,none",
        "Trials;;\r\n;;\r\nSubject;File name;Age;Mass;Date;Side;\r\n007;a/Tür;31;1.072,5;05.03.2024;left;\r\n"
        ";;;\r\n120;12;n/a;80,0;23.11.24;none;\r\n".encode("utf-8-sig"),
        'Name\tSubject\tAge\tMass\tDate\tSide\na/Tür\t007\t31\t"1,072.50 kg"\t3/5/2024\tleft\n'
        "12\t120\t-\t80 kg\t11/23/2024\tnone".encode("utf-16"),
    ],
    ids=["clean", "german", "american"],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read_fields(saved(tmp_path / "trials.csv", content)) == ROWS


def test_a_workbook_a_data_frame_and_mappings_give_the_same(tmp_path):
    columns = {
        "name": ["a/Tür", 12], "Subject": ["007", "120"], "age": [31, None], "mass": [1072.5, 80],
        "date": [datetime.date(2024, 3, 5), datetime.datetime(2024, 11, 23)], "side": ["left", "none"],
    }  # fmt: skip
    book = openpyxl.Workbook()
    book.active.append(["Notes come first"])
    sheet = book.create_sheet("Trials")
    for row in [["Title"], [], list(columns), *zip(*columns.values(), strict=True)]:
        sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    frame = pd.DataFrame(columns).astype({"date": "datetime64[ns]"})
    records = frame.to_dict("records")
    by_name = frame.set_index("name").to_dict("index")
    tables = [
        tmp_path / "a.xlsx",
        columns,
        frame,
        frame.set_index("name"),
        frame.convert_dtypes(),
        records,
        by_name,
    ]
    for table in [*tables, pd.DataFrame.from_dict(by_name, orient="index")]:
        assert read_fields(table) == ROWS


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1,200", "3.5", "1 000", "1'000", "\u22124", "(5)"], [1200, 3.5, 1000, 1000, -4, -5]),
        (["1,200", "3,5"], [1.2, 3.5]),
        (["1.750", "1.820"], [1.75, 1.82]),
        (["12%", "7.5 %", "unknown", "N/A"], [12, 7.5, "unknown", None]),
        (["70 kg", "150 lb"], ["70 kg", "150 lb"]),
        (["12", "3E5"], ["12", "3E5"]),
        (["72057594037944738", "1"], ["72057594037944738", "1"]),
        (["1.2.3", "03-02-01", "S1", "2 of 12", "TRUE"], ["1.2.3", "03-02-01", "S1", "2 of 12", "true"]),
        (["05/03/2024", "23/11/2024"], ["2024-03-05", "2024-11-23"]),
        (["3/5/24 2:30 PM", "3/25/24 12:05 AM"], ["2024-03-05T14:30:00", "2024-03-25T00:05:00"]),
        (["2024/3/5", "2024年3月5日", "2024. 03. 05.", "2024-03-05T00:00:00Z"], ["2024-03-05"] * 4),
        (["5-Mar-24", "March 5, 2024", "5. März 2024", "5 марта 2024"], ["2024-03-05"] * 4),
    ],
)
def test_values(tmp_path, cells, values):
    assert column(tmp_path, cells) == values


def test_numbers_are_dates_under_a_heading_that_says_so():
    (row,) = read_fields(
        {"a": {"Test date": 45356.5, "dob": "19990305", "updates": 45356, "mean": "#DIV/0!"}}
    )
    assert [*row.fields.values()] == ["2024-03-05T12:00:00", "1999-03-05", 45356, None]


@pytest.mark.parametrize(
    ("cells", "separator", "cause"),
    [
        (["7", "1,200"], ",", "line 3, column 'x': 1,200 may be 1.2 or 1200"),
        (["1.200"], ";", "may be 1.2 or 1200"),
        (["01/02/2024", "03/04/2024"], ",", "line 2, column 'x': in 01/02/2024 the day or the month"),
        (["13/02/2024", "02/13/2024", "03/04/2024"], ",", "line 4"),
    ],
)
def test_what_is_ambiguous_names_its_cell(tmp_path, cells, separator, cause):
    with pytest.raises(Error, match=cause):
        column(tmp_path, cells, separator)


@given(
    st.lists(st.integers(-(10**9), 10**9), min_size=1), st.sampled_from([",.", ".,", " ,", "\u202f,", "'."])
)
def test_any_locales_numbers_come_back(cents, marks):
    texts = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    rows = read_fields({"name": list(range(len(cents))), "x": texts})
    assert [row.fields["x"] for row in rows] == [value / 100 for value in cents]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"subject": ["S1"], "age": [3]}, "column name"),
        ({"walk": "S1"}, "mapping such as"),
        (7, "mapping such as"),
        ({"name": ["a"], "Age": [1], "age": [2]}, "two columns"),
        ({"name": ["a"], "age": []}, "differ in length"),
    ],
)
def test_what_is_no_field_table(table, cause):
    with pytest.raises(Error, match=cause):
        read_fields(table)
