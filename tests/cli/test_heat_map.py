import base64
import io
import resource
import warnings
from pathlib import Path
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from PIL import Image

import sourcebook as sb
from support import DEMO, as_json, at_terminal, fails, output, sparse_npy

# The ends and the middle of Matplotlib's viridis.
LOW, MIDDLE, HIGH = (68, 1, 84), (33, 145, 140), (253, 231, 37)
GREY, RED, PINK = (200, 200, 200), (208, 28, 28), (255, 158, 224)
TIMES = "\N{MULTIPLICATION SIGN}"


def heat_map(*args, **options):
    found = as_json("plot", *args, **options)["heat_map"]
    return np.array(found["values"], object).astype(float), found


def block_means(array, rows, columns):
    padding = [(0, -array.shape[0] % rows), (0, -array.shape[1] % columns)]
    padded = np.pad(array.astype(float), padding, constant_values=np.nan)
    blocks = padded.reshape(-1, rows, padded.shape[1] // columns, columns)
    with warnings.catch_warnings(action="ignore"):
        return np.nanmean(blocks, axis=(1, 3))


class Drawing:
    """A plot's SVG, whose images must be in the same places in its PNG."""

    def __init__(self, *args):
        output("plot", *args, "--to", "out.svg")
        output("plot", *args, "--to", "out.png")
        root = ElementTree.parse("out.svg").getroot()
        png = np.asarray(Image.open("out.png"))
        self.texts = root.findall("{*}text")
        self.words = [text.text for text in self.texts]
        self.images = []
        for element in root.findall("{*}image"):
            x, y, width, height = (int(element.get(key)) for key in ("x", "y", "width", "height"))
            data = element.get("{http://www.w3.org/1999/xlink}href").partition(",")[2]
            pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(data))))
            assert np.array_equal(png[y : y + height, x : x + width], pixels)
            self.images.append((x, y, pixels))

    def colours(self, rows, columns):
        """The colour in the middle of each cell."""
        pixels = self.images[0][2]
        ys = ((np.arange(rows) + 0.5) * pixels.shape[0] / rows).astype(int)
        xs = ((np.arange(columns) + 0.5) * pixels.shape[1] / columns).astype(int)
        return pixels[np.ix_(ys, xs)].astype(int)

    def ticks(self, rows, columns):
        """For each axis, the labels of its ticks by the position of the cell that they point at."""
        left, top, pixels = self.images[0]
        height, width, _ = pixels.shape
        found = {}, {}
        for text in filter(lambda text: text.text.isdigit(), self.texts):
            x, y = float(text.get("x")), float(text.get("y"))
            if text.get("text-anchor") == "end":
                found[0][int((y - 4 - top) / height * rows)] = int(text.text)
            elif text.get("text-anchor") == "middle":
                found[1][int((x - left) / width * columns)] = int(text.text)
        assert min(map(len, found)) >= 2
        return found


@pytest.mark.parametrize("dtype", ["?", "u1", ">i2", "i8", "f2", "f4", ">f8", "m8[s]", "M8[s]"])
def test_a_2d_array_is_a_heat_map_on_request(dtype):
    array = np.random.default_rng(0).integers(0, 2 if dtype == "?" else 100, (5, 7))
    np.save("a.npy", array.astype(dtype))
    values, found = heat_map("a.npy", "--heat-map")
    assert np.array_equal(values, array)
    assert found["y"] == {"name": "axis 0", "indices": [0, 1, 2, 3, 4], "values_per_cell": 1}
    assert found["x"]["indices"] == list(range(7))


def test_the_colour_bar_tells_each_cells_value():
    array = np.random.default_rng(0).permutation(np.linspace(-20, 20, 35)).reshape(5, 7)
    np.save("a.npy", array)
    drawing = Drawing("a.npy", "--heat-map")
    _, top, bar = drawing.images[1]
    bar = bar[:, 0].astype(int)
    assert abs(bar[[-1, len(bar) // 2, 0]] - [LOW, MIDDLE, HIGH]).max() <= 4
    distances = abs(drawing.colours(5, 7)[:, :, None] - bar).sum(axis=3)
    assert np.allclose(20 - 40 * distances.argmin(axis=2) / (len(bar) - 1), array, atol=0.3)
    [label] = [text for text in drawing.texts if text.text == "-10"]
    assert (float(label.get("y")) - 4 - top) / len(bar) == pytest.approx(0.75, abs=0.01)
    assert drawing.ticks(5, 7) == ({n: n for n in range(5)}, {n: n for n in range(7)})


def test_nan_and_infinities_have_their_own_colours_and_counts():
    np.save("a.npy", [[np.nan, np.inf, -np.inf], [1, 100, np.nan], [0, -1, 10]])
    drawing = Drawing("a.npy", "--heat-map")
    assert drawing.colours(3, 3)[0].tolist() == [list(GREY), list(RED), list(PINK)]
    assert {"2 values NaN", "1 value +inf", "1 value -inf"} <= set(drawing.words)
    found = heat_map("a.npy", "--heat-map")[1]
    assert (found["values"][0], found["not_drawn"]) == ([None, "Infinity", "-Infinity"], 4)
    assert TIMES * 8 + "+" * 8 + "-" * 8 in output("plot", "a.npy", "--heat-map")

    logarithmic = Drawing("a.npy", "--heat-map", "--log")
    expected = [[LOW, HIGH, GREY], [PINK, PINK, MIDDLE]]
    assert abs(logarithmic.colours(3, 3)[1:] - expected).max() <= 4
    assert "3 values ≤ 0" in logarithmic.words


def test_a_large_array_is_reduced_to_the_means_of_blocks():
    rng = np.random.default_rng(0)
    array = rng.normal(size=(1501, 2003))
    array[rng.random(array.shape) < 0.1] = np.nan
    array[100:140, 200:260] = np.nan
    array[1500, 2002] = np.inf
    np.save("a.npy", array)
    values, found = heat_map("a.npy", "--heat-map", "--size", "400x300", "--to", "a.png")
    rows, columns = (found[axis]["values_per_cell"] for axis in "yx")
    assert 100 < len(values) <= 300 and 100 < len(values[0]) <= 400
    np.testing.assert_allclose(values, block_means(array, rows, columns), atol=1e-12)
    assert found["x"]["indices"] == list(range(0, 2003, columns))
    assert found["not_drawn"] == (~np.isfinite(array)).sum()
    finite = array[np.isfinite(array)]
    text = output("plot", "a.npy", "--heat-map")
    assert f"min {finite.min():.4g}, max {finite.max():.4g}" in text and "the mean of" in text


def test_memory_is_bounded_even_if_one_row_is_large():
    sparse_npy("large.npy", [("level", "u1"), ("other", "V1023")], (2, 1 << 19))
    limits = {resource.RLIMIT_DATA: 400 << 20}
    values, _ = heat_map("large.npy", "--heat-map", "--columns", "level", limits=limits)
    assert values.shape[0] == 2 and not values.any()


def test_rows_and_partitions_keep_the_sources_indices():
    cube = np.random.default_rng(0).random((2, 30, 6))
    for number, plane in enumerate(cube):
        np.save(f"{number}.npy", plane)
    flags = ["*.npy", "--arg", "chunks=20", "--partition", 3, "--rows", "2:", "--heat-map"]
    values, found = heat_map(*flags)
    assert np.array_equal(values, cube[1, 22:])
    assert (found["y"]["name"], found["y"]["indices"]) == ("axis 1", list(range(22, 30)))
    assert all(label == 22 + at for at, label in Drawing(*flags).ticks(8, 6)[0].items())


@pytest.mark.parametrize(
    ("text", "key", "axes"),
    [
        ("3", np.s_[3, :, :], (1, 2)),
        (":,10:40,5", np.s_[:, 10:40, 5], (0, 1)),
        ("::-1,-1,7::3", np.s_[::-1, -1, 7::3], (0, 2)),
        ("[7,3,7,0],::-10,2", np.s_[[7, 3, 7, 0], ::-10, 2:3], (0, 1)),
    ],
)
def test_a_2d_slice_is_a_heat_map_with_the_indices_of_the_whole(text, key, axes):
    cube = np.random.default_rng(0).random((20, 51, 30))
    np.save("a.npy", cube)
    values, found = heat_map("a.npy", "--slice", text)
    assert np.array_equal(values, cube[key].squeeze())
    drawing = Drawing("a.npy", "--slice", text)
    assert f"a.npy [{text}]" in drawing.words
    for name, axis, ticks in zip("yx", axes, drawing.ticks(*values.shape), strict=True):
        indices = np.arange(cube.shape[axis])[key[axis]]
        assert (found[name]["name"], found[name]["indices"]) == (f"axis {axis}", indices.tolist())
        assert all(label == indices[at] for at, label in ticks.items())


def test_other_2d_slices_and_flags_give_curves():
    np.save("cube.npy", np.zeros((4, 3, 2)))
    np.save("plane.npy", np.zeros((4, 3)))
    assert len(as_json("plot", "plane.npy", "--slice", ":,1:")["curves"]) == 2
    assert heat_map("plane.npy", "--slice", ":,1:", "--heat-map")[1]["x"]["indices"] == [1, 2]
    for flags in [["--overlay"], ["-x", "row"], ["--columns", "value"]]:
        assert len(as_json("plot", "cube.npy", "--slice", "0", *flags)["curves"]) == 2
    after_rows = heat_map("cube.npy", "--rows", "1:", "--slice", "::2,0")[1]
    assert after_rows["y"]["indices"] == [1, 3]
    fails("plot", "cube.npy", saying="take a slice")


@pytest.mark.parametrize(
    "values",
    [
        *([[5.0]], [[np.nan] * 3], [[2.0] * 3] * 2, [[-1.7e308], [1.7e308]], [[0, 5e-324]]),
        *([[1, 1 + 2**-52]], np.arange(3000.0)[None], np.arange(3000.0)[:, None]),
        np.array([["NaT", "2024-01-01", "2024-03-01"]], "M8[ns]"),
    ],
)
def test_odd_arrays_draw_in_every_format(values):
    np.save("a.npy", values)
    for flags in [["a.npy", "--heat-map"], ["a.npy", "--heat-map", "--log"]]:
        assert max(map(len, output("plot", *flags, "--size", "1x1").splitlines())) <= 40
        assert Drawing(*flags).images
        output("plot", *flags, "--size", "300x200", "--to", "a.png")
        assert Image.open("a.png").size == (300, 200)


def test_a_terminal_gets_colour_and_the_map_fits_it():
    np.save("a.npy", np.arange(200 * 300).reshape(200, 300))
    coloured = at_terminal("plot", "a.npy", "--heat-map", size=(60, 20))
    assert "\x1b[38;5;" in coloured and "▀" in coloured and len(coloured.splitlines()) < 20
    plain = at_terminal("plot", "a.npy", "--heat-map", size=(60, 20), NO_COLOR="1")
    rows = [line for line in plain.splitlines() if "│" in line or "┤" in line]
    assert rows[0].endswith("·" * 40) and rows[-1].endswith("█" * 40)
    assert max(map(len, plain.splitlines())) <= 60


def test_python_draws_what_the_command_does():
    array = np.random.default_rng(0).random((9, 4))
    np.save("a.npy", array)
    source = sb.open("a.npy")
    figure = source.plot(rows=slice(2, None), heat_map=True)
    assert np.array_equal(figure.heat_map.values, array[2:])
    assert figure.heat_map[1:5] == ("axis 0", "axis 1", list(range(2, 9)), [0, 1, 2, 3])
    output("plot", "a.npy", "--rows", "2:", "--heat-map", "--to", "a.png")
    assert figure.to_png() == Path("a.png").read_bytes()
    assert source.plot().heat_map is None


def test_python_takes_a_slice_as_a_key_or_as_text():
    cube = np.random.default_rng(0).random((4, 9, 6))
    np.save("a.npy", cube)
    source = sb.open("a.npy")
    output("plot", "a.npy", "--slice", "-1,[7,2],::2", "--to", "a.png")
    for key in [np.s_[-1, [7, 2], ::2], "-1, [7, 2], ::2"]:
        figure = source.plot(slice=key)
        assert np.array_equal(figure.heat_map.values, cube[-1, [7, 2], ::2])
        assert figure.to_png() == Path("a.png").read_bytes()
    assert source.plot(slice=0).heat_map.y == "axis 1"
    assert len(source.plot(slice=0, heat_map=False).curves) == 6
    hours = sb.open_catalog(DEMO).weather.plot(slice=np.s_[5:20:7], columns="hour", x="row")
    assert hours.curves["hour"][:, 0].tolist() == [5, 12, 19]
    for wrong in [{"slice": "a"}, {"slice": 1.5}, {"slice": 4}, {"slice": 0, "rows": slice(2)}]:
        with pytest.raises(sb.Error):
            source.plot(**wrong)


def test_the_axes_have_the_names_of_the_files_dimensions():
    with h5py.File("a.h5", "w") as file:
        cube = file.create_dataset("t2m", data=np.zeros((4, 3, 2)))
        for dimension, name in zip(cube.dims, ["time", "lat", "lon\x1b"], strict=True):
            dimension.label = name
    assert {"time", "lon\\x1b"} <= set(Drawing("a.h5", "--slice", ":,1").words)
    assert "\x1b" not in output("plot", "a.h5", "--slice", ":,1")
    assert as_json("plot", "a.h5", "--slice", "0,:,0")["x"] == "lat"


def test_the_largest_picture_has_a_bounded_number_of_cells():
    np.save("a.npy", np.zeros((2, 8000), "u1"))
    figure = sb.open("a.npy").plot(heat_map=True, size=(8192, 200))
    assert figure.heat_map.values.shape == (2, 2000)


def test_what_cannot_be_a_heat_map_is_refused():
    def refused(array, *flags, saying):
        np.save("a.npy", array)
        fails("plot", "a.npy", "--heat-map", *flags, saying=["a.npy", saying])

    refused(np.zeros(3), saying="two axes")
    refused(np.zeros((2, 2, 2)), saying="(2, 2, 2)")
    refused(np.zeros((0, 2)), saying="no value to draw")
    refused(np.zeros((2, 2), "c8"), saying="complex64, which cannot be drawn")
    refused(np.zeros((2, 2), "f4,f4"), saying="one field")
    refused(np.zeros((2, 2)), "--overlay", saying="only to curves")
    fails("plot", DEMO, "weather", "--heat-map", saying="this is a table")
