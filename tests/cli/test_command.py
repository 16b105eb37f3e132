"""The command as a program: usage, exit status, pipes and terminals."""

import json
import os
import pty
import subprocess
import termios
from pathlib import Path

import numpy as np
import pytest

from support import BINARY, DEMO, ROOT, as_json, example, output, run, sparse_npy

COMMANDS = [
    "list",
    "describe",
    "inspect",
    "head",
    "export",
    "init",
    "check",
    "drivers",
    "completions",
]


def at_terminal(*args, until=None):
    """What a terminal of 60 columns is sent, until the command ends or has sent `until`."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 60))
    environment = {**os.environ, "TERM": "xterm"}
    process = subprocess.Popen([BINARY, *args], stdout=theirs, stderr=theirs, env=environment)
    os.close(theirs)
    seen = b""
    try:
        while until is None or until.encode() not in seen:
            seen += os.read(ours, 4096)
    except OSError:
        pass
    process.kill()
    process.wait()
    os.close(ours)
    return seen.decode(errors="replace")


def test_the_demo_prints_aligned_rows():
    assert output("head", DEMO, "weather", "-n", 3).splitlines() == [
        "hour  station   temperature  humidity  raining",
        "   0  harbour           7.3        94  true",
        "   0  airfield          6.6        66  false",
        "   0  summit           -2.0        95  true",
    ]
    assert output("head", DEMO, "weather", "-n", 3) in (ROOT / "README.md").read_text()
    assert [entry["driver"] for entry in as_json("list", DEMO)] == [
        "hdf5",
        "numpy",
        "tar_images",
        "netcdf",
    ]
    assert "(3, 40, 4)" in output("inspect", DEMO, "scans")


def test_head_counts_rows():
    np.save("a.npy", np.arange(30))
    assert as_json("head", "a.npy") == list(range(10))
    assert as_json("head", "a.npy", "-n", 0) == []
    assert as_json("head", "a.npy", "--rows", "5:25") == list(range(5, 25))
    assert as_json("head", "a.npy", "--rows", "-5:", "-n", 2) == [25, 26]
    assert as_json("head", "a.npy", "--rows", "99:") == []


def test_drivers():
    drivers = {driver["name"]: driver["arguments"] for driver in as_json("drivers")}
    assert {"numpy", "hdf5", "tar_images"} <= set(drivers)
    assert "chunks" in drivers["numpy"]


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_has_examples(command):
    assert "Example" in output(*command, "--help")


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["hed"],
        ["head"],
        ["head", "a", "--rows", "3"],
        ["head", "a", "-p", "x=1"],
        ["export", "a"],
    ],
)
def test_wrong_usage_exits_with_2(arguments):
    result = run(*arguments)
    assert (result.returncode, result.stdout) == (2, "")


def test_completions():
    Path("script").write_text(output("completions", "bash"))
    subprocess.run(["bash", "-n", "script"], check=True)
    for shell in ["bash", "zsh", "fish"]:
        assert "partition" in output("completions", shell)


@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_closed_pipe_ends_it_quietly(form):
    np.save("a.npy", np.arange(200_000))
    command = [BINARY, "head", "a.npy", "--rows", ":", *form]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.read(10)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_control_characters_never_reach_the_terminal():
    text = "\x1b[2J\x07\x9b\x7f\u202e\r\nx"
    np.save("a.npy", np.array([(text,)], [(text, "U20")]))
    entry = {"driver": text, "description": text, "args": {"path": text}, "metadata": {text: text}}
    Path("c.yaml").write_text(json.dumps({"sources": {text: entry}}))
    commands = [["head", "a.npy"], ["inspect", "a.npy"], ["list", "c.yaml"]]
    for command in [*commands, ["describe", "c.yaml", text], ["head", "c.yaml", text]]:
        for form in [[], ["--json"]]:
            result = subprocess.run([BINARY, *command, *form], capture_output=True)
            printed = (result.stdout + result.stderr).decode()
            assert "[2J" in printed and not set(printed) & set("\x1b\x07\x9b\x7f\u202e\r")
    assert as_json("head", "a.npy") == [[text]]


def test_a_wide_array_is_fitted_to_the_terminal():
    lines = at_terminal("head", DEMO, "scans", "--slice", "...,0").splitlines()
    assert len(lines) == 5 and max(map(len, lines)) <= 60
    assert "more columns" in lines[-1]


def test_long_work_shows_progress_at_a_terminal():
    sparse_npy("a.npy", "f8", (1 << 28,))
    assert "Exporting" in at_terminal("export", "a.npy", "--to", "b.csv", until="% ")


def test_the_examples_run():
    scans = np.stack([np.load(path) for path in sorted(DEMO.parent.glob("data/scans/2025-*"))])
    assert f"shape [2, 40, 4], mean {scans.mean():.2f}" in example("embed")
    assert len(example("async_stream").splitlines()) == 9
    assert np.array(json.loads(example("plugin")), "f4").tolist() == scans[0, 0].tolist()
    assert example("table_plugin") == "[(98.0, 98.5), (99.0, 99.5)]\n"
    assert example("chunked_plugin") == "[31, 32, 17, 18]\n"
    assert len((ROOT / "examples/plugin.rs").read_text().splitlines()) < 60
