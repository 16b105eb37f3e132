"""Runs the built programs, and compares what they give with NumPy's own."""

import contextlib
import io
import json
import os
import pty
import resource
import subprocess
import sys
import tarfile
import termios
import textwrap
from pathlib import Path

import numpy as np
import pyarrow as pa
from PIL import Image

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve() / "debug"
BINARY = BUILD / "sourcebook"
DEMO = ROOT / "catalogs" / "demo.yaml"


def run(*args, limits=None):
    def set_limits():
        for which, limit in limits.items():
            resource.setrlimit(which, (limit, limit))

    return subprocess.run(
        [BINARY, *map(str, args)],
        capture_output=True,
        text=True,
        timeout=120,
        preexec_fn=set_limits if limits else None,
    )


def output(*args, **options):
    result = run(*args, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def at_terminal(*args, size=(80, 24), **env):
    """What the command prints to a terminal of this width and height."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, size[::-1])
    env = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | env
    command = [BINARY, *map(str, args)]
    printed = b""
    with subprocess.Popen(command, stdout=theirs, env=env) as process:
        os.close(theirs)
        # Reading fails once the command has closed its end.
        with os.fdopen(ours, "rb", 0) as screen, contextlib.suppress(OSError):
            while chunk := screen.read(1 << 16):
                printed += chunk
    assert process.returncode == 0
    return printed.decode().replace("\r\n", "\n")


def as_json(*args, **options):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(output(*args, "--json", **options), parse_constant=refuse)


def fails(*args, saying, **options):
    """Asserts a clean failure whose message holds every given text."""
    result = run(*args, **options)
    assert result.returncode == 1, result.stdout + result.stderr
    assert result.stderr.startswith("error: ")
    assert result.stdout == ""
    for text in [saying] if isinstance(saying, str) else saying:
        assert text in result.stderr
    return result.stderr


def flags(**args):
    return [part for name, value in args.items() for part in ("--arg", f"{name}={value}")]


def read_array(*what):
    output("export", *what, "--to", "result.out.npy")
    array = np.load("result.out.npy", max_header_size=1 << 24)
    Path("result.out.npy").unlink()
    return array


def read_table(*what):
    output("export", *what, "--to", "result.arrow")
    table = pa.ipc.open_file(Path("result.arrow").read_bytes()).read_all()
    table.validate(full=True)
    return table


def example(name, *args):
    result = subprocess.run([BUILD / "examples" / name, *args], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def conforms(path, driver=None, **args):
    config = {"driver": driver, "args": {"path": path, **args}}
    assert example("conformance", json.dumps(config)) == "conforms\n"


def assert_same(found, expected):
    """Same shape, same type up to byte order, and the same bits in every field."""
    assert found.shape == expected.shape
    assert found.dtype.names == expected.dtype.names
    if expected.dtype.names is not None:
        for name in expected.dtype.names:
            assert_same(found[name], expected[name])
        return
    assert found.dtype == expected.dtype.newbyteorder("=")
    assert found.tobytes() == expected.astype(found.dtype).tobytes()


def values(dtype, shape, seed=0):
    """Varied, valid values of any type."""
    rng = np.random.default_rng(seed)
    array = np.zeros(shape, dtype)
    if array.dtype.names is not None:
        for index, name in enumerate(array.dtype.names):
            array[name] = values(array[name].dtype, array[name].shape, seed + index)
    elif array.dtype.kind in "SU":
        words = ["", "a", "b c", "x\0y", "longer than most"] + ["é日😀"] * (array.dtype.kind == "U")
        array[...] = rng.choice(np.array(words, array.dtype.kind), array.shape)
    elif array.dtype.kind == "b":
        array[...] = rng.integers(0, 2, array.shape)
    elif array.dtype.kind in "fc":
        array[...] = rng.normal(size=array.shape) * (1 + 2j if array.dtype.kind == "c" else 1)
    elif array.dtype.kind in "Mm":
        counts = rng.integers(-(10**5), 10**5, array.shape, "i8")
        array[...] = np.asarray(counts).view(array.dtype.newbyteorder("="))
    else:
        array[...] = np.frombuffer(rng.bytes(array.nbytes), array.dtype).reshape(array.shape)
    return array


def picture(shade, kind="PNG"):
    encoded = io.BytesIO()
    Image.new("RGB", (8 + shade % 5, 8), (shade % 256, 0, 0)).save(encoded, kind)
    return encoded.getvalue()


def write_tar(path, members, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, "w", **options) as tar:
        for name, content in members.items():
            member = content if isinstance(content, tarfile.TarInfo) else tarfile.TarInfo()
            member.name = name
            if isinstance(content, bytes):
                member.size = len(content)
            tar.addfile(member, io.BytesIO(content) if isinstance(content, bytes) else None)


def sparse_npy(path, dtype, shape):
    """An array of zeros that takes no room on disk."""
    np.lib.format.open_memmap(path, "w+", dtype, shape).flush()


def survives_damage(path, *what, rounds=120):
    """Whatever happens to a file's bytes, the command succeeds or fails cleanly."""
    good = Path(path).read_bytes()
    rng = np.random.default_rng(0)
    failures = 0
    for _ in range(rounds):
        bad = bytearray(good)
        for at in rng.integers(0, len(bad), rng.integers(1, 12)):
            bad[at] = rng.choice([0, 1, 0x7F, 0xFF, rng.integers(256)])
        Path(path).write_bytes(bad)
        result = run("head", *what, "-n", 100, "--json", limits={resource.RLIMIT_AS: 2 << 30})
        assert result.returncode in (0, 1) and "panicked" not in result.stderr, result.stderr
        failures += result.returncode
    assert failures > 0


def python(code, *args, **options):
    """What a new interpreter prints."""
    command = [sys.executable, "-c", textwrap.dedent(code), *map(str, args)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, **options)
    assert result.returncode == 0, result.stderr
    return result.stdout
