"""Runs the code blocks of each page in order. CONTRIBUTING.md describes the conventions."""

import contextlib
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import jsonschema
import pytest
import yaml

from manual.fixtures import FILES
from manual.pages import PAGES, blocks
from sourcebook import _registry
from support import BUILD, ROOT, output

# The blocks that cannot run here, by their page and the start of their code.
NOT_RUN = {
    ("docs/batches.md", "from torch"): "It needs PyTorch; tests/pytorch makes the same call.",
    ("docs/cli.md", "cargo install"): "It builds the command again; .ci/run checks such a build.",
    ("docs/dask.md", "dask scheduler"): "It starts servers on several machines.",
    ("docs/images.md", "from torch"): "It needs PyTorch; tests/pytorch makes the same call.",
    ("docs/python.md", "pip install"): "It installs the package, as .ci/check-install does.",
    ("docs/python.md", "[project.entry-points"): "It is part of another package's manifest.",
    ("docs/rust.md", "cargo add"): "It needs the repository's URL.",
}


def is_listed(block, page, start):
    return block.page == page and block.code.startswith(start)


def examples(page):
    """The blocks that run here. Those in Rust are doctests, and `text` alone is a diagram."""
    return [
        block
        for block in blocks(page)
        if block.language not in ("rust", "text")
        and not any(is_listed(block, *key) for key in NOT_RUN)
    ]


def run_shell(code):
    failure = re.search(r"# exits with status (\d+)\n\Z", code)
    result = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", code],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
    )
    assert result.returncode == (int(failure[1]) if failure else 0), result.stdout
    return result.stdout


def run_python(code, variables):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, variables)
    return printed.getvalue()


def check_catalog(code):
    name = re.match(r"# (\S+\.yaml)\n", code)
    assert name, "a YAML block starts with a comment that names its file"
    schema = json.loads((ROOT / "docs/catalog.schema.json").read_text())
    jsonschema.validate(yaml.safe_load(code), schema)
    Path(name[1]).write_text(code)
    return output("check", name[1])


def run_block(block, stand_ins, variables):
    code = block.code
    for written, actual in stand_ins.items():
        code = code.replace(written, actual)
    hosts = set(re.findall(r"\b(?:https?|tcp)://([\w.-]+)", code))
    assert hosts <= {"127.0.0.1"}, "an example may reach only the test's own servers"

    match block.language:
        case "sh":
            printed = run_shell(code)
        case "python":
            printed = run_python(code, variables)
        case "yaml":
            printed = check_catalog(code)
        case other:
            raise AssertionError(f"nothing runs a block of '{other}'; list it in NOT_RUN")

    if block.output is not None:
        pattern = ".*".join(map(re.escape, block.output.split("...")))
        assert re.fullmatch(pattern, printed, re.DOTALL), f"the output is:\n{printed}"


@pytest.fixture
def stores(web, monkeypatch):
    """Points S3 and GCS at the test's server. As the proxy, it also gets any other request."""
    keys = "aws_access_key_id = test-key\naws_secret_access_key = test-secret\n"
    credentials = Path("credentials").resolve()
    credentials.write_text(f"[default]\n{keys}[lab]\n{keys}")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(credentials))
    proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
    for name in ["AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST", *proxies]:
        monkeypatch.setenv(name, web.url)
    # An example may register a store, which must not outlive the test.
    monkeypatch.setattr(_registry, "BUILT_IN", _registry.BUILT_IN)
    return web


@pytest.fixture
def scheduler():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(n_workers=1, processes=False, **options) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)])
def test_the_examples_run(page, stores, request, monkeypatch):
    monkeypatch.setenv("PATH", str(BUILD), prepend=os.pathsep)
    shutil.copytree(ROOT / "catalogs", "catalogs")
    if page in FILES:
        FILES[page]()

    stand_ins = {"cargo run --release --": "sourcebook", "https://example.org": stores.url}
    if page == "docs/dask.md":
        stand_ins["tcp://10.0.0.1:8786"] = request.getfixturevalue("scheduler")
    if page == "docs/device.md":
        request.getfixturevalue("pocl")

    variables = {"__name__": "example"}
    for block in examples(page):
        try:
            run_block(block, stand_ins, variables)
        except Exception as error:
            error.add_note(f"in the example at {block}")
            raise


@pytest.mark.parametrize(("page", "start"), NOT_RUN)
def test_each_exception_names_one_block(page, start):
    assert sum(is_listed(block, page, start) for block in blocks(page)) == 1


@pytest.mark.parametrize("page", PAGES)
def test_rust_examples_fit_their_doctests(page):
    """build.rs knows one form of `main`, and a doctest's output is not compared with anything."""
    for block in blocks(page):
        if block.language == "rust":
            assert block.output is None, f"{block}: use `assert_eq!` instead of a `text` block"
            mains = re.findall(r"fn main\b.*", block.code)
            assert mains in ([], ["fn main() -> sourcebook::Result<()> {"]), str(block)
