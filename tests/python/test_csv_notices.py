"""A CSV that is misread keeps the values of pandas, and gets one notice that mends it."""

import io
import re
import warnings
from pathlib import Path

import pandas as pd
import pytest
import yaml

import sourcebook as sb

CLEAN = "site,level,count\nnorth,-1234.5,7\nsouth,2.25,8\neast,3.5,9\n"


def read(text, **options):
    Path("t.csv").write_text(text, encoding="utf-8")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        frame = sb.open("t.csv", **options).read()
    return frame, [str(warning.message) for warning in caught]


def advised(notice):
    return {name: yaml.safe_load(value) for name, value in re.findall(r"`(\w+): ([^`]+)`", notice)}


def with_second_row(row):
    return CLEAN.replace("\n", f"\n{row}\n", 1)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (CLEAN.replace("-1234.5", '"-1,234.5"'), 2, "thousands mark"),
        (CLEAN.replace("-1234.5", "-1'234.5"), 2, "thousands mark"),
        (CLEAN.replace("-1234.5", "-1 234.5"), 2, "thousands mark"),
        (CLEAN.replace("-1234.5", "-1\N{NO-BREAK SPACE}234.5"), 2, "thousands mark"),
        ("Place,Values,\n" + CLEAN, 2, "second header row"),
        (CLEAN.replace("-", "\N{MINUS SIGN}"), 2, "Unicode minus"),
        (with_second_row(",m,-"), 2, "row of units"),
        (with_second_row("Ort,Pegel,Anzahl"), 2, "second header row"),
        (CLEAN.replace(",", ", "), 1, "starts with a space"),
        (CLEAN + "Total,-1228.75,24\n", 5, "row of totals"),
        (CLEAN + "Summe,-1228.75,24\n\n", 5, "row of totals"),
        (CLEAN + "Total:,,24\n\nSource: a gauge", 5, "row of totals"),
        (CLEAN + "\n(3 rows)\n", 6, "stray line"),
        (CLEAN + "Source: a gauge,,\n", 5, "stray line"),
        (CLEAN + "\x1a", 5, "stray line"),
    ],
)
def test_the_notice_names_the_line_the_cause_and_the_option_that_mends_it(text, line, cause):
    frame, [notice] = read(text)
    assert frame.astype(str).equals(
        pd.read_csv(io.StringIO(text), dtype_backend="numpy_nullable").astype(str)
    )
    assert f"t.csv: line {line}" in notice
    assert cause in notice
    mended, notices = read(text, **advised(notice))
    assert mended.equals(read(CLEAN)[0])
    assert notices == []


@pytest.mark.parametrize(
    ("text", "options", "values"),
    [
        ("n;m\n1.234,5;1\n2,5;2\n", {}, [1234.5, 2.5]),
        ("n;m\n1.234,5;1\n2,5;2\n", {"sep": ";"}, [1234.5, 2.5]),
        ("n;m\n1,25;1\n2;2\n", {"sep": ";"}, [1.25, 2]),
        ("Levels\n\nn,m,o\nkg,s,m\n1,2,3\n4,5,6\n", {}, [1, 4]),
        ("x\nn,m\nkg,s\n1,2\n3,4\n", {"skiprows": 1}, [1, 3]),
        ('n,m\n"12,34,567",1\n8,2\n', {}, [1234567, 8]),
        ("n,m\nx,1,5\ny,2,7\n", {}, [1, 2]),
        ("n,m\n1,5\n2,7\nend,\n", {}, [1, 2]),
        ("n\n0.5\n9007199254740993\n", {}, [0.5, 2.0**53]),
    ],
)
def test_the_advice_fits_the_other_options(text, options, values):
    _, [notice] = read(text, **options)
    mended, notices = read(text, **options | advised(notice))
    assert (mended.n.tolist(), notices) == (values, [])


@pytest.mark.parametrize(("cell", "saying"), [("#DIV/0!", "`na_values`"), ("(2.25)", "negative")])
def test_an_odd_value_among_numbers(cell, saying):
    text = CLEAN.replace("2.25", cell)
    frame, [notice] = read(text)
    assert frame.level[1] == cell
    assert "line 3: column 'level'" in notice
    assert saying in notice
    assert read(text, **advised(notice))[1] == []


@pytest.mark.parametrize(
    "text",
    ["Report\nname,city\nann,rome\nbob,oslo\n", "day,level\nMon,1,5\nTue,2,25\n"],
)
def test_a_header_that_is_short_by_accident_does_not_shift_the_columns_silently(text):
    [notice] = read(text)[1]
    assert "line 1: the header is one field short" in notice


def test_the_header_of_a_second_file_among_the_rows():
    text = "a,b\n1,2\n3,4\n" * 2
    frame, [notice] = read(text)
    assert frame.a.tolist() == ["1", "3", "a", "1", "3"]
    assert "line 4: column 'a'" in notice
    assert "second header row" in notice
    mended, notices = read(text, na_values=["a", "b"])
    assert (mended.dropna().b.tolist(), notices) == ([2, 4, 2, 4], [])


def test_totals_beyond_the_sample_get_one_notice_however_often_they_are_read():
    Path("t.csv").write_text("site,n\n" + f"{'x' * 999},1\n" * 1100 + "TOTAL,1100\n")
    source = sb.open("t.csv", blocksize="600kB")
    with pytest.warns(match="line 1102 looks like a row of totals.*`skipfooter: 1`") as caught:
        assert len(source.read()) == len(source.read()) == 1101
    assert len(caught) == 1


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN + "west,,\n",
        'site," level"\nx,1\n',
        "chromosome,n\n1,5\n2,6\n3,7\n4,8\nX,9\n",
        "address,n\n192.168.100.200,1\n172.160.100.100,2\n",
        "phone,n\n555 123 456,1\n555 987 654,2\n",
        "id,n\n123456789012345678901234567,1\n223456789012345678901234567,2\n",
        "kind,n\nmale,1\ntotal,2\nmale,5\ntotal,9\n",
        "a,b\n1,1\n2,2\n3,3\n",
        "a,b\n1,0\n0,1\n0,0\n1,1\n",
        "key,value\nname,harbour\nowner,port\nversion,2\n",
        "a,b,c\n1,2\n3,4,5\n6,7\n8\n",
        '"a","b"\n"x",1,2\n"y",3,4\n',
        "a\tb\nx\t1\t2\ny\t3\t4\n",
        "word\nthe\ntotal\nend\n",
    ],
)
def test_a_clean_file_gets_no_notice(text):
    assert read(text)[1] == []
