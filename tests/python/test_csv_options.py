"""The csv driver's values and options, with pandas as the oracle."""

import csv
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sourcebook as sb

pytestmark = pytest.mark.filterwarnings("error")
# These rows fill the sample from which types are inferred.
LONG_ROWS = 1100
PADDING = "x" * 1000


def source(text, name="t.csv", **options):
    Path(name).write_bytes(text.encode())
    return sb.open(name, **options)


def after_the_sample(early, late):
    return "a,pad\n" + f"{early},{PADDING}\n" * LONG_ROWS + f"{late},x\n"


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("a,b\n1.5,1\n1e400,-1e400\n1e-400,2\n", {}),
        ("a\n1e400\n2\n", {"dtype": "float64"}),
        ("a,b\nTrue,True\n1,false\n", {}),
        ("a\n1\n0\n", {"dtype": "bool"}),
        (
            "a,b,c\nyes,yes,1\nno,x,0\nTrue,no,1\n",
            {"true_values": ["yes", "1"], "false_values": ["no", "0"]},
        ),
        ("a\nYES\nno\n", {"true_values": ["yes"], "false_values": ["no"]}),
        ("a\n1\n2\n", {"true_values": ["1"], "false_values": ["2"], "dtype": "bool"}),
        ("site,n\nnorth,1\nsouth,2\n", {"index_col": "site"}),
        (",n\nnorth,1\nsouth,2\n", {"index_col": 0}),
        ("a,b,c\n1,x,3\n4,y,6\n", {"index_col": [2, "b"]}),
        ("a,b,c\n1,2,3\n", {"index_col": -1}),
        ("a,b,c\n1,2,3\n", {"index_col": 0, "usecols": ["b", "c"]}),
        ("a,b\n1,2,\n3,4,\n", {"index_col": False}),
        ("a,b\n007,1\n", {"index_col": 0, "dtype": {"a": "str"}}),
        ("t,b\n2020-01-01,2020-01-02\n", {"index_col": 0, "parse_dates": True}),
        ("t,b\n2020-01-01 10:00:00,1\n", {"index_col": "t", "parse_dates": ["t"]}),
        ("t,b\nx,1\n", {"index_col": 0, "parse_dates": True}),
        ('"lo","hi"\n"g1",1,2\n"g2",3,4\n', {}),
        ('"lo" "hi"\n"1" 1 2\n"2" 3 4\n', {"sep": " ", "index_col": 0}),
        ('"lo","hi"\ng1,1,2\n', {"usecols": ["hi"]}),
        ('"x"\ng1,1\ng2,2\n', {}),
        ("g1,1,2\ng2,3,4\n", {"names": ["lo", "hi"]}),
        ('a,b\n1,"x\ny"\n\n2,z\nwords,too,many\n"open', {"nrows": 2}),
        ("a\n# note\n1\n2\n", {"nrows": 9, "comment": "#"}),
    ],
)
def test_a_frame_is_that_of_pandas(text, options):
    expected = pd.read_csv(io.StringIO(text), **options)
    for blocksize in (None, 5):
        found = source(text, blocksize=blocksize, **options).read()
        pd.testing.assert_frame_equal(found, expected)


def test_a_number_beyond_a_float_is_infinite_wherever_it_lies():
    assert source(after_the_sample("0.5", "-1e400")).read().a.iloc[-1] == -np.inf
    assert source("a\n1e39\n", dtype="float32").read().a.tolist() == [np.inf]


@pytest.mark.parametrize(("early", "late"), [("True", "1"), ("False", "0.0"), ("1", "True")])
def test_numbers_and_booleans_do_not_mix_after_the_sample(early, late):
    with pytest.raises(sb.InvalidDataError, match=f"line {LONG_ROWS + 2}: column 'a'.*'{late}'"):
        source(after_the_sample(early, late)).read()


@pytest.mark.parametrize(
    ("late", "saying", "options"),
    [
        ('"-1,234"', "`thousands", {"thousands": ","}),
        ("\N{MINUS SIGN}1234", '"a": "int64"', {"dtype": {"a": "int64"}}),
    ],
)
def test_another_notation_after_the_sample_names_its_option(late, saying, options):
    text = after_the_sample("1", late)
    with pytest.raises(sb.InvalidDataError, match=saying):
        source(text).read()
    assert source(text, **options).read().a.iloc[-1] == -1234


def test_the_index_stays_with_chosen_columns_and_is_a_column_in_arrow():
    table = source('"lo";"hi"\n"g1";1;2\n"g2";3;4\n')
    assert table.read(columns=["hi"]).to_dict() == {"hi": {"g1": 2, "g2": 4}}
    assert table.to_arrow().column_names == ["Unnamed: 0", "lo", "hi"]
    assert table.to_dask().compute().index.tolist() == ["g1", "g2"]


def test_nrows_counts_across_chunks_and_in_each_file():
    text = after_the_sample("1", "not a number")
    assert len(source(text, nrows=LONG_ROWS).read()) == LONG_ROWS
    assert source(text, nrows=0).read().shape == (0, 2)
    Path("u.csv").write_text("a,pad\n2,x\n3,x\n")
    assert sb.open("*.csv", nrows=1).read().a.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("text", "options", "saying"),
    [
        ("a,b\n1,2\n", {"index_col": "c"}, "`index_col`: unknown column 'c'"),
        ("a,b\n1,2\n", {"index_col": -3}, "no column -3"),
        ("a,b\n1,2\n", {"index_col": [0, "a"]}, "twice"),
        ("a,b\nx,1,2\n", {"index_col": 1}, "can only be 0"),
        ("a,b\nx,1,2\n", {"index_col": False}, "line 2: the row has 3 fields"),
        ("a,b\nx,y,1\nz,2\n", {}, "line 2: the row has 3 fields"),
        ("a\n1,5\n2,25\n", {}, "line 2: .*`index_col: 0`"),
        ("a\n1\n", {"nrows": 1, "skipfooter": 1}, "not both"),
        ("a\nyes\n", {"true_values": [True]}, "in quotes"),
        ("a\n1\n", {"encoding": "ANSI"}, "name the code page"),
    ],
)
def test_refusals(text, options, saying):
    with pytest.raises(sb.Error, match=saying):
        source(text, **options).read()


@pytest.mark.parametrize("separator", ",;")
def test_there_is_a_limit_on_columns(separator):
    with pytest.raises(sb.Error, match="line 1: the row has more than 1000000 fields"):
        source("a" + separator * 1_000_000 + "b\n1\n").read()


@pytest.mark.parametrize("encoding", ["utf-32", "utf-32-be", "utf_32_le"])
def test_utf_32(encoding):
    frame = pd.DataFrame({"word": ["é日😀"] * 5000})
    frame.to_csv("t.csv", index=False, encoding=encoding)
    assert sb.open("t.csv", encoding=encoding).read().equals(frame)


@pytest.mark.parametrize("encoding", ["cp437", "IBM850", "852"])
def test_every_character_of_a_dos_code_page(encoding):
    upper_half = bytes(range(128, 256))
    Path("t.csv").write_bytes(b"word\n" + upper_half)
    assert sb.open("t.csv", encoding=encoding).read().word[0] == upper_half.decode(encoding)


def test_every_float_is_the_nearest_one():
    rng = np.random.default_rng(0)
    texts = []
    for number, places in zip(rng.normal(size=5000), rng.integers(0, 24, 5000), strict=True):
        texts += [f"{number * 10.0 ** rng.integers(-6, 9):.{places}f}", str(number)]
    # These lie exactly halfway between two floats, or just beside that.
    texts += ["4503599627370496.5", "4503599627370497.5", "70368744177664.0078125", "-0.0"]
    found = source("x\n" + "\n".join(texts)).read().x.to_numpy()
    assert found.tobytes() == np.array([float(text) for text in texts]).tobytes()


@given(
    rows=st.lists(
        st.tuples(
            st.integers(-(2**63), 2**63 - 1) | st.integers(-999, 999),
            st.floats(allow_nan=False) | st.decimals(-1e9, 1e9, places=4).map(float),
            st.booleans(),
            st.text('xé,"\r\n ', max_size=80).map("t{}".format),
        ),
        min_size=1,
        max_size=12,
    ),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_pandas_writes_comes_back_with_every_bit(rows, quoting):
    frame = pd.DataFrame(rows, columns=["n", "x", "flag", "text"])
    text = frame.to_csv(index=False, quoting=quoting, lineterminator="\r\n")
    pd.testing.assert_frame_equal(source(text).read(), frame, check_exact=True)


@given(rows=st.lists(st.tuples(st.text('x"'), st.text('x,"\n'), st.text('x"')), min_size=1))
def test_stray_quotes_are_read_as_in_pandas(rows):
    text = "a,b\n"
    for unquoted, quoted, after in rows:
        doubled = quoted.replace('"', '""')
        text += f'x{unquoted},"x{doubled}"{after and "x" + after}\n'
    expected = pd.read_csv(io.StringIO(text))
    for blocksize in (None, 100):
        assert source(text, sep=",", header=0, blocksize=blocksize).read().equals(expected)


def test_a_table_of_r_without_rows_joins_those_with_row_names():
    Path("1.tsv").write_text("a\tb\nx\t1\t2\n")
    Path("2.tsv").write_text("a\tb\n")
    assert sb.open("*.tsv").read().to_dict("index") == {"x": {"a": 1, "b": 2}}
