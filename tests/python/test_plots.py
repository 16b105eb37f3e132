import io
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import sourcebook as sb
from support import DEMO, output


def test_a_figure_is_what_the_command_draws():
    weather = sb.open_catalog(DEMO).weather
    figure = weather.plot("a.svg", slice(100), "temperature", title="T", size=(400, 300))
    flags = ["plot", DEMO, "weather", "--rows", ":100", "--columns", "temperature", "--title", "T"]
    output(*flags, "--size", "400x300", "--to", "b.svg")
    assert Path("a.svg").read_text() == Path("b.svg").read_text() == figure.to_svg()
    assert figure.to_text() + "\n" == output(*flags) and "temperature" in repr(figure)
    assert figure.x == "hour"
    assert np.array_equal(figure.curves["temperature"][:, 1], weather[:100].temperature)
    figure.save("a.png")
    assert Path("a.png").read_bytes() == figure._repr_png_()
    assert Image.open(io.BytesIO(figure.to_png())).size == (400, 300)


def test_a_contact_sheet():
    figure = sb.open_catalog(DEMO).shapes.plot(images=3)
    assert figure.images == [(0, "circle"), (12, "square"), (24, "triangle")]
    assert sb.open_catalog(DEMO).shapes.plot(images=1, where="label == 2").images == [
        (24, "triangle")
    ]
    assert (figure.x, figure.curves) == (None, {})


@given(st.integers(0, 2**32), st.integers(1, 20_000), st.sampled_from([1e-12, 1.0, 1e200]))
def test_each_stretch_of_the_axis_keeps_its_extremes(seed, count, unit):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.exponential(unit, count))
    y = rng.standard_cauchy(count)
    np.save("a.npy", np.rec.fromarrays([x, y], names="a,b"))
    kept = sb.open("a.npy").plot(x="a").curves["b"]
    assert np.array_equal(kept[:, 1], y[np.searchsorted(x, kept[:, 0])])
    pixel = np.ptp(x) / 1200
    for row in rng.integers(0, count, 30):
        near = kept[abs(kept[:, 0] - x[row]) <= pixel, 1]
        assert near.min() <= y[row] <= near.max()


def test_notes_are_warnings_and_mistakes_are_errors():
    np.save("wide.npy", np.zeros((3, 40)))
    source = sb.open("wide.npy")
    with pytest.warns(UserWarning, match="first 8 curves"):
        assert len(source.plot().curves) == 8
    for options in [{"x": 1}, {"size": 5}, {"size": (2**70, 1)}, {"images": -1}, {"path": "a.gif"}]:
        with pytest.raises(sb.InvalidArgumentError):
            source.plot(**options)
