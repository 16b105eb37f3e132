import gzip
import io
import json
import zipfile
from datetime import datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support import as_json, conforms, fails, flags, read_table, survives_damage

PLAIN = "id,name,level,ok\n1,Zoë,0.5,true\n2,b,1.25,False\n3,,,TRUE\n"
PAST_THE_SAMPLE = 300_000


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def entry(urlpath, driver="csv", **args):
    source = {"driver": driver, "args": {"urlpath": urlpath, **args}}
    return write("catalog.yaml", json.dumps({"sources": {"t": source}})), "t"


def assert_like_pandas(found, text, **options):
    frame = pd.read_csv(io.StringIO(text), dtype_backend="numpy_nullable", **options)
    expected = pa.Table.from_pandas(frame.rename(columns=str), preserve_index=False)
    assert found.column_names == expected.column_names
    assert found.to_pydict() == expected.to_pydict()
    assert [str(t) for t in found.schema.types] == [
        str(t).removeprefix("large_") for t in expected.schema.types
    ]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (PLAIN, {}),
        ('a,b\n"x, ""y""\nz",1\n"p"q,2\nr"s,3\n"",4', {}),
        ("a,a,,a.1,a\n1,2,3,4,5\n", {}),
        ("a,b,c\n1,2,3\n4\n\n  \n5,6\n", {}),
        ("a,b,c\n18446744073709551615, 1 ,inf\n1,+2,-1e3\n", {}),
        ("a;b\n1,5;2.000\n-2,25;3\n", {"sep": ";", "decimal": ",", "thousands": "."}),
        ("  a  b\n 1 \t2  \n3 4\n", {"sep": r"\s+"}),
        ("a::b\n1::x:y\n", {"sep": "::", "engine": "python"}),
        ("a|b\n1|2\n", {"delimiter": "|", "low_memory": False}),
        ("1,2\n3,4\n", {"header": None}),
        ("1,2\n3,4\n", {"names": ["x", "y"]}),
        ("a,b\n3,4\n", {"names": ["x", "y"], "header": 0}),
        ("1,2,3\n4,5,6\n", {"names": ["x", "z"], "usecols": [2, 0]}),
        ("x\n\ny\na,b\n1,2\n", {"header": 2}),
        ("x\n\na,b\n1,2\n", {"skiprows": 2}),
        ("a,b\nm,s\n1,2\n", {"skiprows": [1]}),
        ("a,b\n1,2\n3,4\nsum\nend\n", {"skipfooter": 2, "engine": "python"}),
        (PLAIN, {"usecols": ["level", "id"]}),
        (PLAIN, {"dtype": {"id": "Int8", "level": "Float32", "ok": "string"}}),
        ("zip,n\n01234,1\n", {"dtype": "string"}),
        ("a,b\n-99.9,-\n1.5,x\n", {"na_values": ["-99.90", "-"]}),
        ("a,b\n1,1\n2,2\n", {"na_values": {"b": [1]}}),
        ("1,0\n5,5\n6,6\n", {"na_values": {"1": [5]}}),
        (
            "x\n1  -0.5  -99.90\n2   0.5   1.25\n",
            {
                "sep": "  ",
                "names": ["y", "a", "b"],
                "skiprows": 1,
                "na_values": ["-99.90"],
                "engine": "python",
            },
        ),
        ("a,b\nNA,1\nx,2\n", {"keep_default_na": False}),
        ('# "note\na,b\n1,"#x"\n3,z# more\n#\n2,y\n', {"comment": "#"}),
        ("a,b\n'x,y', z\\,w\n", {"quotechar": "'", "escapechar": "\\", "skipinitialspace": True}),
        ('a,b\n"x,1\n', {"quoting": 3}),
        ("a\n1\n\n2\n", {"skip_blank_lines": False}),
        ("t\n2020-01-02 03:04:05.5\n2020-12-31 00:00:00.0\n", {"parse_dates": ["t"]}),
        ("t,n\n2020-01-02T03:04:05Z,1\n,2\n", {"parse_dates": [0]}),
        ("t\n01/02/2020\n03/04/2020\n", {"parse_dates": ["t"], "dayfirst": True}),
        ("t\n01/02/2020\n03/14/2020\n", {"parse_dates": ["t"]}),
        ("t\n14 Mar 1990\n1 Oct 2024\n", {"parse_dates": ["t"]}),
        ("t\n14-Mar-1990 07:05\n01-Oct-2024 23:59\n", {"parse_dates": ["t"], "dayfirst": False}),
        ('t\n"March 4, 1990 10:05:09 AM"\n"June 1, 2024 11:00:00 PM"\n', {"parse_dates": ["t"]}),
        ("t\nMar 4 1990 10:00:00 +0000\n", {"parse_dates": ["t"], "dayfirst": True}),
        ("t\n5 Jan 70 1h\n", {"parse_dates": ["t"], "date_format": "%d %b %y %Hh"}),
    ],
)
def test_options_mean_what_they_do_in_pandas(text, options):
    write("t.csv", text)
    assert_like_pandas(read_table(*entry("t.csv", csv_kwargs=options)), text, **options)
    direct = entry("t.csv", "intake.source.csv.CSVSource", blocksize=7, **options)
    assert_like_pandas(read_table(*direct), text, **options)
    conforms("t.csv", blocksize=5, **options)


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writer:
        writer.writestr("t.csv", content)
    return archive.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", PLAIN.encode("utf-8-sig")),
        ("t.csv", PLAIN.encode("utf-16")),
        ("t.csv", PLAIN.encode("utf-16-be")),
        ("t.csv", PLAIN.replace("\n", "\r\n")),
        ("t.csv", PLAIN.replace("\n", "\r")),
        ("t.csv", PLAIN.replace(",", ";")),
        ("t.csv", PLAIN.replace(",", ";").replace(".", ",")),
        ("t.csv", "sep=;\n" + PLAIN.replace(",", ";")),
        ("t.tsv", PLAIN.replace(",", "\t")),
        ("t.csv", "Levels, by name\n\n" + PLAIN),
        ("t.csv", "Levels,,,\n,,,\n" + PLAIN + ",,,\n\n"),
        ("t.csv.gz", gzip.compress(PLAIN[:20].encode()) + gzip.compress(PLAIN[20:].encode())),
        ("t.csv.zip", zipped(PLAIN)),
    ],
    ids=lambda value: value if value in ("t.csv", "t.tsv") else "",
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name, content):
    assert_like_pandas(read_table(write(name, content)), PLAIN)
    conforms(name)


@pytest.mark.parametrize(
    "text",
    [
        ",0\nx,1\ny,2\n",
        "a,\n1,2\n3,4\n",
        "a,\nx,y\nx,z\n",
        "a,,\nx,y,x\nu,v,w\n",
        "tags\na;b\nc;d\ne;f\n",
    ],
)
def test_a_header_is_not_taken_for_a_title(text):
    assert_like_pandas(read_table(write("t.csv", text)), text)


def test_a_row_that_may_be_a_title_or_the_header_gets_a_message():
    write("t.csv", "a,,\nx,y,z\nu,v,w\n")
    fails("head", "t.csv", saying="may be a title or the header")
    assert [read_table("t.csv", *flags(header=row)).num_rows for row in (0, 1)] == [2, 1]


def test_rows_of_separators_are_kept_on_request():
    text = "a,b\n1,2\n,\n3,4\n"
    assert read_table(write("t.csv", text)).num_rows == 2
    assert_like_pandas(read_table("t.csv", *flags(keep_empty_rows=True)), text)


def test_the_index_the_rows_and_the_booleans_can_be_given_as_flags():
    write("t.csv", "a,b\nx,yes\ny,no\nz,perhaps\n")
    options = flags(index_col=-2, nrows=2, true_values="yes,ja", false_values="no")
    table = read_table("t.csv", *options)
    assert table.to_pydict() == {"a": ["x", "y"], "b": [True, False]}
    assert json.loads(table.field("a").metadata[b"sourcebook.pandas"]) == {"level": 0}


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "shift_jis"])
def test_encodings(encoding):
    word = {"latin-1": "é\x80", "cp1252": "é€", "shift_jis": "日本"}[encoding]
    write("t.csv", f"a\n{word}\n".encode(encoding))
    assert read_table("t.csv", *flags(encoding=encoding))["a"].to_pylist() == [word]
    fails("head", "t.csv", saying=["t.csv: line 2", "`encoding`"])


def test_what_is_ambiguous_or_would_be_rounded_stays_text():
    write("t.csv", "day;sum;id\n01/02/2020;1,234;9007199254740993\n03/04/2020;5,678;0.5\n")
    first = {"day": "01/02/2020", "sum": "1,234", "id": "9007199254740993"}
    assert read_table("t.csv").to_pylist()[0] == first
    fails("head", "t.csv", *flags(parse_dates="day"), saying=["column 'day'", "`dayfirst`"])


@pytest.mark.parametrize(
    ("early", "late", "fix"),
    [("1", "2.5", "float64"), ("1", "x", "str"), ("0.5", "9007199254740993", "str")],
)
def test_a_late_misfit_names_its_place_and_the_fix(early, late, fix):
    write("t.csv", "a,b\n" + f"7,{early}\n" * PAST_THE_SAMPLE + f"7,{late}\n")
    place = f"t.csv: line {PAST_THE_SAMPLE + 2}: column 'b'"
    fails("export", "t.csv", "--to", "o.arrow", saying=[place, f"'{late}'", f'"b": "{fix}"'])
    assert len(as_json("head", "t.csv")) == 10
    assert read_table("t.csv", "--columns", "a").num_rows == PAST_THE_SAMPLE + 1
    assert str(read_table(*entry("t.csv", dtype={"b": fix}))["b"][-1]) == late


@pytest.mark.parametrize(
    ("text", "options", "saying"),
    [
        (PLAIN, {"chunksize": 1}, "`chunksize: 1` is not supported"),
        (PLAIN, {"sepp": ";"}, "did you mean 'sep'?"),
        (PLAIN, {"sep": "[,;]"}, "separator '[,;]' is not supported"),
        (PLAIN, {"usecols": ["nme"]}, "did you mean 'name'?"),
        (PLAIN, {"skiprows": [2]}, "only rows above the data"),
        (PLAIN, {"dtype": {"level": "int"}}, "line 2: column 'level'"),
        ("a\n300\n", {"dtype": "int8"}, "does not fit the type int8"),
        ("t\n2020-01-01\n2020-02-30\n", {"parse_dates": ["t"]}, "line 3: column 't'"),
        ("t\n14-Mar-90\n", {"parse_dates": ["t"]}, "give `date_format`"),
        ("t\nMar 1990\n", {"parse_dates": ["t"]}, "give `date_format`"),
        ("t\n1 Feb 2020\n30 Feb 2020\n", {"parse_dates": ["t"]}, "line 3: column 't'"),
        ("a,b\n1,2\n1,2,3\n", {}, "line 3: the row has 3 fields"),
        ('a,b\n1,2\n3,"x\n4,y\n', {}, "line 3: a quote is never closed"),
        ("a,m;b,s\n1,5;2,5\n", {}, "give `sep`"),
        ("", {}, "no rows"),
        (gzip.compress(PLAIN.encode(), mtime=0)[:-9], {}, "cut short"),
    ],
)
def test_refusals(text, options, saying):
    fails("head", *entry(write("t.csv", text), **options), saying=saying)


@given(
    rows=st.lists(st.tuples(st.integers(-9, 9), st.text('xé,"\r\n ')), min_size=1, max_size=20),
    blocksize=st.integers(1, 40),
)
def test_blocks_never_cut_a_quoted_field(rows, blocksize):
    frame = pd.DataFrame([(n, f"{text}.") for n, text in rows], columns=["n", "text"])
    frame.to_csv("t.csv", index=False, lineterminator="\r\n")
    assert read_table("t.csv", *flags(blocksize=blocksize)).to_pydict() == frame.to_dict("list")


@pytest.mark.parametrize(("name", "partitions"), [("t.csv", 3), ("t.csv.gz", 1)])
def test_a_large_file_keeps_every_bit(name, partitions):
    numbers = np.random.default_rng(0).normal(size=90_000)
    frame = pd.DataFrame({"x": numbers, "text": [f'"{n}"\n,' for n in range(len(numbers))]})
    frame.to_csv(name, index=False)
    assert as_json("inspect", name, *flags(blocksize="1.2MB"))["npartitions"] == partitions
    assert read_table(name, *flags(blocksize="1.2MB")).to_pydict() == frame.to_dict("list")


def test_files_share_their_types_and_match_columns_by_name():
    write("d/1.csv", "a,b\n1,x\n"), write("d/2.csv", ""), write("d/3.csv", "b,a\ny,2.5\n")
    assert read_table("d/*.csv").to_pydict() == {"a": [1.0, 2.5], "b": ["x", "y"]}
    assert read_table(*entry(["d/3.csv", "d/1.csv"]))["b"].to_pylist() == ["y", "x"]
    conforms("d/*.csv")
    write("d/4.csv", "a,b,c\n3,z,0\n")
    fails("head", "d/*.csv", saying=["4.csv", "column 'c'", "usecols"])
    assert read_table("d/*.csv", *flags(usecols="a"))["a"].to_pylist() == [1, 2.5, 3]


def test_fields_in_the_path_become_columns():
    for name in ["ab_007_20200102", "cd_012_20211231", "abc_001_20200102", "ab_all_20200102"]:
        write(f"{{old}}/{name}.csv", "v\n1\n")
    pattern = "{site:2}_{run:03d}_{day:%Y%m%d}.csv"
    days = [datetime(2020, 1, 2), datetime(2021, 12, 31)]
    expected = {"v": [1, 1], "site": ["ab", "cd"], "run": [7, 12], "day": days}
    assert read_table(*entry("{old}/" + pattern)).to_pydict() == expected
    separate = entry("{old}/??_0*.csv", path_as_pattern=pattern)
    assert read_table(*separate).to_pydict() == expected
    conforms("{old}/??_0*.csv", path_as_pattern=pattern)
    fails("head", *entry("{old}/*.csv", path_as_pattern=pattern), saying="does not match")
    fails("head", *entry("{old}/{site:9}.csv"), saying="no file matches")
    fails("head", *entry("{old}/{v}.csv"), saying="'v' comes from the path")


def test_a_name_with_braces_opens_as_it_is():
    write("{a}.csv", "v\n1\n"), write("b.csv", "v\n2\n")
    assert read_table(*entry("{a}.csv")).to_pydict() == {"v": [1]}
    fails("head", *entry("{b}.csv", path_as_pattern=False), saying="no such file")


def test_damage_never_crashes():
    survives_damage(write("t.csv", PLAIN + '4,"x\ny",1e3,true\n'), "t.csv", rounds=60)
