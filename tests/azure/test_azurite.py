"""Azure, against Microsoft's emulator. `.ci/test-azure` installs that, and runs this."""

import base64
import hmac
import os
from email.utils import formatdate
from pathlib import Path
from urllib.parse import quote
from urllib.request import Request, urlopen

import numpy as np
import pytest

import sourcebook as sb
from servers import program
from support import assert_same, conforms, values

KEY = base64.b64encode(b"a key for this test").decode()


def put(url, path, body=b"", query=""):
    """Signs with the account's key."""
    headers = {
        "x-ms-blob-type": "BlockBlob",
        "x-ms-date": formatdate(usegmt=True),
        "x-ms-version": "2021-08-06",
    }
    signed = ["PUT", "", "", str(len(body) or ""), "", "x/y", "", "", "", "", "", ""]
    signed += [f"{name}:{value}" for name, value in headers.items()]
    signed += [f"/lab/lab/{quote(path)}", *([query.replace("=", ":")] if query else [])]
    digest = hmac.digest(base64.b64decode(KEY), "\n".join(signed).encode(), "sha256")
    headers |= {
        "Authorization": f"SharedKey lab:{base64.b64encode(digest).decode()}",
        "Content-Type": "x/y",
    }
    urlopen(Request(f"{url}/lab/{quote(path)}?{query}", body, headers, method="PUT")).close()


def test_globs_parts_and_faults(monkeypatch):
    monkeypatch.setenv("AZURITE_ACCOUNTS", f"lab:{KEY}")
    flags = "--blobHost 127.0.0.1 --blobPort 0 --inMemoryPersistence --disableTelemetry --silent"
    with program([os.environ["AZURITE"], *flags.split()]) as url:
        put(url, "box", query="restype=container")
        arrays = values("f8", (2, 100, 1000))
        for day, array in enumerate(arrays):
            np.save("a.npy", array)
            put(url, f"box/day {day}/é.npy", Path("a.npy").read_bytes())
        options = {"connection_string": f"AccountName=lab;AccountKey={KEY};BlobEndpoint={url}/lab"}
        for path in ["az://box/day*/é.npy", "simplecache::abfs://box/**/*.npy"]:
            assert_same(sb.open(path, storage_options=options).to_dask().compute(), arrays)
        conforms("az://box/day 1/é.npy", chunks=30, storage_options=options)
        with pytest.raises(FileNotFoundError, match=r"az://box/b.npy: not found"):
            sb.open("az://box/b.npy", storage_options=options)
        with pytest.raises(PermissionError, match="access denied"):
            sb.open("az://box/day 1/é.npy", storage_options=options | {"account_key": "d3Jvbmc="})
