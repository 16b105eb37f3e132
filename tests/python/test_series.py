"""The series, judged by PyTables and NumPy."""

import numpy as np
import pytest

import sourcebook as sb
from sourcebook.series import (
    Accumulator,
    DummySeries,
    ErrorSeries,
    ParamsStatistics,
    Series,
    SeriesArray,
    StatisticsSeries,
)
from written import pytables


@pytest.fixture
def file():
    with sb.hdf5.File("f.h5", "a") as opened:
        yield opened


def logged(path):
    with pytables("f.h5") as file:
        return file.get_node(path).read().tolist()


def test_the_default_and_a_chosen_layout(file):
    ErrorSeries(file, "plain").append(3, 0.5)
    options = {
        "index_names": ("z", "a"),
        "index_dtype": "i4",
        "value_dtype": float,
        "title": "Both",
        "group": "/runs/one",
    }
    series = Series(file, "chosen", ["loss", "accuracy"], compression="zlib", **options)
    series.append((1, 20), (0.1, 0.2))
    series.append(np.array([1, 21]), {"accuracy": np.float32(0.5), "loss": 1})
    series.append([1, 22], np.array([2, 3], ">f4"))
    ErrorSeries(file, "bare", "x", index_names=()).append((), [2])
    with pytables("f.h5") as theirs:
        assert theirs.root.plain.dtype == [("epoch", "i8"), ("error", "f4")]
        chosen = theirs.root.runs.one.chosen
        assert chosen.dtype == [("z", "i4"), ("a", "i4"), ("loss", "f8"), ("accuracy", "f8")]
        assert chosen.title == "Both"
    assert logged("/runs/one/chosen") == [(1, 20, 0.1, 0.2), (1, 21, 1, 0.5), (1, 22, 2, 3)]
    assert (logged("/plain"), logged("/bare")) == ([(3, 0.5)], [(2,)])


def test_nan_and_infinity_are_stored_as_given(file):
    Series(file, "s", ["a", "b", "c"]).append(0, [np.nan, np.inf, -np.inf])
    assert str(logged("/s")) == "[(0, nan, inf, -inf)]"


@pytest.mark.parametrize(
    ("index", "value", "saying"),
    [
        ((1, 2), [1, [2, 3], [4], 5], "expected 1 index number, found 2"),
        ((), [1, [2, 3], [4], 5], "expected 1 index number, found 0"),
        (1 << 31, [1, [2, 3], [4], 5], "/pair: the index 2147483648 is out of range for int32"),
        (1 << 63, [1, [2, 3], [4], 5], "out of range for int64"),
        (1.5, [1, [2, 3], [4], 5], "must be an integer"),
        (1, [1, [2, 3], [4]], "expected 4 values, found 3"),
        (1, [1, [2], [4], 5], "/pair: expected 2 values, found 1"),
        (1, [1, [2, 3], [], 5], "an empty array"),
        (1, [1, [2, 3], [4], [5, 6]], "/slow: expected 1 value, found 2"),
        (1, [1, [2, 3], [4], "5"], "expected float64"),
        (1, [1, [2, 3], [4], None], "missing value"),
        (1, [1, [2, 3], [-4], 5], "negative"),
    ],
)
def test_a_wrong_append_changes_no_series(file, index, value, saying):
    def smallest(array):
        if array.min() < 0:
            raise ValueError("negative")
        return array.min()

    first = Accumulator(ErrorSeries(file, "first"), 2)
    others = [
        Series(file, "pair", ["a", "b"], index_dtype="i4"),
        StatisticsSeries(file, "stats", min=smallest),
    ]
    series = SeriesArray([first, *others, Accumulator(ErrorSeries(file, "slow"), 9)])
    for step in range(2):
        with pytest.raises(ValueError, match=saying) as raised:
            series.append(index, value)
        assert isinstance(raised.value, sb.Error)
        series.append(step, [10 * step, [2, 3], [4], 5])
    assert (logged("/first"), len(logged("/pair")), len(logged("/stats"))) == ([(1, 5)], 2, 2)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f8", "i4", "?"])
@pytest.mark.parametrize("shape", [(), (1,), (15,), (1025,), (70, 300)])
def test_statistics_are_numpys_in_float64(file, dtype, shape):
    array = (np.random.default_rng(0).normal(size=shape) * 3 + 1000).astype(dtype)
    series = StatisticsSeries(file, "s", value_dtype="f8")
    for given in (array, array.T, np.stack([array, array], -1)[..., 0], array.tolist()):
        series.append(0, given)
    wide = array.astype("f8")
    np.testing.assert_allclose(
        logged("/s"), [(0, wide.mean(), wide.min(), wide.max(), wide.std())] * 4, rtol=1e-12
    )


def test_each_statistic_can_be_replaced(file):
    StatisticsSeries(file, "s", mean=np.median, std=lambda array: array.shape[1]).append(
        0, np.array([[1, 2, 9]], "f4")
    )
    assert logged("/s") == [(0, 2, 1, 9, 3)]


def test_an_accumulator_drops_what_is_left_unless_it_is_flushed(file):
    means = Accumulator(Series(file, "means", ["a", "b"]), 3)
    spans = Accumulator(
        Series(file, "spans", ["low", "high"]), 3, lambda values: (values.min(), values.max())
    )
    nested = Accumulator(Accumulator(ErrorSeries(file, "nested"), 2, np.sum), 2)
    for step in range(8):
        SeriesArray([means, spans, nested, DummySeries()]).append(
            step, [(step, -step), step, step, 0]
        )
    assert logged("/means") == [(2, 1, -1), (5, 4, -4)] and means.last_index == (5,)
    assert logged("/nested") == [(3, 3), (7, 11)]
    spans.flush()
    spans.flush()
    file.close()
    assert logged("/spans") == [(2, 0, 2), (5, 3, 5), (7, 6, 7)] and len(logged("/means")) == 2


def test_parameter_statistics(file):
    series = ParamsStatistics(
        file, "params", ["fc.weight", "bias"], title="Model", group=file.create_group("/run")
    )
    series.append(0, [np.full((2, 3), 2, "f4"), [1, 3]])
    series.append(1, {"bias": [0], "fc.weight": np.ones(3)})
    with pytables("f.h5") as theirs:
        assert theirs.root.run.params._v_title == "Model"
        assert theirs.root.run.params.bias.colnames == ["epoch", "mean", "min", "max", "std"]
    assert logged("/run/params/bias") == [(0, 2, 1, 3, 1), (1, 0, 0, 0, 0)]
    for names in (["a", "a"], ["a", "b/c"]):
        with pytest.raises(ValueError, match=r"twice|a path"):
            ParamsStatistics(file, "wrong", names)
    assert "/wrong" not in file


def test_a_series_written_in_python_composes(file):
    class Printer:
        def append(self, index, value):
            seen.append((index, value))

    seen = []
    both = SeriesArray([Accumulator(Printer(), 2), ErrorSeries(file, "e"), DummySeries()])
    for step in range(3):
        both.append(step, [step] * 3)
    assert seen == [((1,), 0.5)] and both.last_index == (2,) and DummySeries().last_index is None


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_run_goes_on_from_a_checkpoint(compression):
    options = {"index_names": ("epoch", "step"), "compression": compression}
    steps = [(epoch, step) for epoch in range(4) for step in range(2000)]
    with sb.hdf5.File("f.h5", "a") as file:
        series = ErrorSeries(file, "train", **options)
        assert series.last_index is None
        for index in steps:
            series.append(index, 1)
        series.table.create_index("epoch")
    with sb.hdf5.File("f.h5", "a") as file:
        series = ErrorSeries(file, "train", **options)
        assert series.last_index == (3, 1999)
        series.truncate_after((9, 0))
        series.truncate_after((1, 499))
        assert series.last_index == (1, 499)
        for index in steps[2500:7000]:
            series.append(index, 2)
    assert logged("/train") == [(*index, 1 + (at >= 2500)) for at, index in enumerate(steps[:7000])]
    with pytables("f.h5", "a") as theirs:
        assert len(theirs.root.train.read_where("epoch == 3")) == 1000
        theirs.root.train.append([(9, 9, 9)] * 2000)
    assert logged("/train")[6999:] == [(3, 999, 2)] + [(9, 9, 9)] * 2000


def test_composites_resume_from_the_series_that_is_furthest_behind(file):
    ahead = ErrorSeries(file, "ahead")
    behind = ErrorSeries(file, "behind")
    both = SeriesArray([ahead, behind])
    slow = Accumulator(ErrorSeries(file, "slow"), 3)
    both.append(0, [0, 0])
    ahead.append(1, 1)
    both.truncate_after(both.last_index)
    assert logged("/ahead") == logged("/behind") == [(0, 0)]
    both.truncate_after(-1)
    assert both.last_index is None
    for step, value in [(0, 3), (1, 99)]:
        slow.append(step, value)
    slow.truncate_after(0)
    for step in (1, 2):
        slow.append(step, 0)
    assert logged("/slow") == [(2, 1)]


def test_only_the_same_columns_resume_and_only_in_mode_a(file):
    ErrorSeries(file, "train")
    for options in ({"error_name": "loss"}, {"value_dtype": "f8"}, {"index_names": ("step",)}):
        with pytest.raises(
            ValueError, match=r"exists with the columns \(epoch int64, error float32\)"
        ):
            ErrorSeries(file, "train", **options)
    with sb.hdf5.File("other.h5", "w") as other:
        ErrorSeries(other, "train")
        with pytest.raises(ValueError, match="exists"):
            ErrorSeries(other, "train")
