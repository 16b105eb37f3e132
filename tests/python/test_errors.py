"""Every failure is an sb.Error, and also the built-in that a Python user would catch."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import sourcebook as sb
from support import DEMO, output, python

CATALOG = sb.open_catalog(DEMO)
FAILURES = [
    (lambda: sb.open("gone.npy"), FileNotFoundError, "gone.npy"),
    (lambda: sb.open("gone*.npy"), FileNotFoundError, "no file matches"),
    (lambda: sb.open_catalog("gone.yaml"), FileNotFoundError, "gone.yaml"),
    (lambda: sb.open("cut.npy"), ValueError, "cut short"),
    (lambda: sb.open("objects.npy"), ValueError, "object array"),
    (lambda: sb.open("a.npy", driver="nunpy"), ValueError, "did you mean 'numpy'"),
    (lambda: sb.open("a.npy", chunk=1), ValueError, "did you mean 'chunks'"),
    (lambda: sb.open("a.npy", chunks=object()), TypeError, "object"),
    (lambda: sb.open("a.npy", chunks=float("nan")), ValueError, "float"),
    (lambda: sb.open("a\0.npy"), OSError, "a"),
    (lambda: sb.open(), ValueError, "'path'"),
    (lambda: CATALOG["scan"], KeyError, "did you mean 'scans'"),
    (lambda: CATALOG.scan, AttributeError, "did you mean 'scans'"),
    (lambda: CATALOG[3], TypeError, "int"),
    (lambda: CATALOG.scans(year=1999), ValueError, "parameter 'year'"),
    (lambda: CATALOG.scans(yaer=2024), ValueError, "did you mean 'year'"),
    (lambda: CATALOG.weather.read(columns=["huor"]), KeyError, "did you mean 'hour'"),
    (lambda: CATALOG.weather.read(columns=[1]), TypeError, "names"),
    (lambda: CATALOG.weather.read(rows=3), TypeError, "slice"),
    (lambda: CATALOG.weather.plot(rows=slice(0, 9, 2)), ValueError, "consecutive"),
    (lambda: CATALOG.weather.read_partition(1), IndexError, "entry 'weather'"),
    (lambda: CATALOG.weather.read_partition(-2), IndexError, "partition -2"),
    (lambda: CATALOG.weather.read_partition(10**30), IndexError, "out of range"),
    (lambda: CATALOG.weather.read_partition("0"), TypeError, "integer"),
    (lambda: CATALOG.scans[3], IndexError, "out of bounds"),
    (lambda: CATALOG.shapes[36], IndexError, "sample 36"),
    (lambda: CATALOG.scans.export("gone/a.npy"), FileNotFoundError, "gone"),
    (lambda: sb.set_threads(0), ValueError, "1 or more"),
    (sb._native.panic, RuntimeError, "a bug in Sourcebook"),
]


@pytest.mark.parametrize(("action", "built_in", "message"), FAILURES, ids=range(len(FAILURES)))
def test_failures(action, built_in, message):
    np.save("a.npy", [1])
    np.save("objects.npy", np.zeros(1, object), allow_pickle=True)
    Path("cut.npy").write_bytes(Path("a.npy").read_bytes()[:-1])
    with pytest.raises(built_in, match=message) as caught:
        action()
    assert isinstance(caught.value, sb.Error)
    again = pickle.loads(pickle.dumps(caught.value))
    assert (type(again), str(again)) == (type(caught.value), str(caught.value))


def test_nothing_heavy_is_imported_to_open_a_catalog():
    code = """
        import sys, sourcebook as sb
        catalog = sb.open_catalog(sys.argv[1])
        catalog.weather.discover(), catalog.shapes[0]
        print(*{"numpy", "pandas", "pyarrow", "dask", "torch"} & set(sys.modules))
    """
    assert python(code, DEMO) == "\n"


def test_a_missing_extra_is_named_with_its_install_command():
    code = """
        import sys, sourcebook as sb
        sys.modules.update(pandas=None, pyarrow=None, dask=None)
        catalog = sb.open_catalog(sys.argv[1])
        assert catalog.scans.read().shape == (3, 40, 4)
        for method in [catalog.weather.read, catalog.weather.to_arrow, catalog.scans.to_dask]:
            try:
                method()
            except ImportError as error:
                print(isinstance(error, sb.Error), error)
    """
    for line, name in zip(
        python(code, DEMO).splitlines(), ["pandas", "pyarrow", "dask"], strict=True
    ):
        assert line.startswith("True") and f"pip install {name}" in line.replace("'", "")


def test_the_package_installs_the_command():
    command = Path(sys.executable).parent / "sourcebook"
    printed = subprocess.check_output([command, "head", DEMO, "weather"], text=True)
    assert printed == output("head", DEMO, "weather")
    assert subprocess.run([command, "head", "gone.npy"], capture_output=True).returncode == 1
    assert subprocess.run([sys.executable, "-m", "sourcebook"], capture_output=True).returncode == 2


def test_an_error_has_its_places_as_attributes(tmp_path):
    absent = str(tmp_path / "absent.h5")
    with pytest.raises(sb.NotFoundError) as caught:
        sb.open_catalog(DEMO).weather(path=absent).read()
    for error in [caught.value, pickle.loads(pickle.dumps(caught.value))]:
        assert (error.catalog, error.entry, error.file) == (str(DEMO), "weather", absent)
        assert not error.is_network
