"""Remote catalogs, what they may do, and secrets."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import yaml

import sourcebook as sb
from servers import Web, status
from support import as_json, fails, output, run

SECRET = "s3cr3t-value"


def write(path, **sources):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(yaml.safe_dump({"sources": sources}))


def array(path, **options):
    return {"driver": "numpy", "args": {"path": path, "storage_options": options or None}}


def nested(path, **args):
    return {"driver": "yaml_file_cat", "args": {"path": path, **args}}


@pytest.fixture
def other(web):
    """A second server, which a catalog on the first might point to. Both hold `b/a.npy`."""
    with Web("other") as server:
        for folder in ["www/b", "other/b"]:
            Path(folder).mkdir()
            np.save(f"{folder}/a.npy", np.arange(3))
        yield server


@pytest.fixture
def ambient(web, monkeypatch):
    """The user's own credentials, for the first server."""
    monkeypatch.setenv("AWS_ENDPOINT_URL", web.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "ambient-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)


def test_paths_and_sub_catalogs_resolve_beside_a_remote_catalog(web, other):
    write("www/c/kid.yaml", a=array("{{ CATALOG_DIR }}/../b/a.npy"), b=array("../b/a.npy"))
    write(
        "www/top.yaml",
        kid=nested("{{ CATALOG_DIR }}c/kid.yaml"),
        far=nested(f"{web.url}/c/kid.yaml"),
    )
    url = f"{web.url}/top.yaml?token={SECRET}"
    names = [entry["name"] for entry in as_json("list", url, "--recursive")]
    assert names == ["far", "far/a", "far/b", "kid", "kid/a", "kid/b"]
    for name in ["kid.a", "kid.b", "far.a"]:
        assert sb.open_catalog(url)[name].read().tolist() == [0, 1, 2]
    assert {request.path for request in web.log if request.query} == {"/top.yaml"}


def test_a_remote_catalog_reads_the_environment_only_if_trusted(web, other, monkeypatch):
    monkeypatch.setenv("NAME", "a")
    entry = array(f"{other.url}/b/{{{{ env('NAME') }}}}.npy")
    by_default = array(f"{other.url}/b/{{{{ n }}}}.npy") | {
        "parameters": {"n": {"default": "env(NAME)"}}
    }
    write("local.yaml", a=entry)
    write("other/far.yaml", a=entry)
    local = str(Path("local.yaml").resolve())
    write(
        "www/c/c.yaml",
        a=entry,
        b=by_default,
        kid=nested(local, getenv=True),
        alias={"driver": "alias", "args": {"target": f"{local}:a"}},
        far=nested(f"{other.url}/far.yaml"),
    )
    url = f"{web.url}/c/c.yaml"
    write("outer.yaml", inner=nested(url))
    for name in ["a", "b", "far.a"]:
        fails("head", url, name, saying=["NAME", "--trust"])
    for name in ["kid.a", "alias"]:
        fails("head", url, name, saying=["cannot include a local one", "--trust"])
    fails("head", "outer.yaml", "inner.a", saying="--trust")
    for prefix in [web.url[:-1], f"{web.url}/c/c", f"{web.url}/b", ""]:
        monkeypatch.setenv("SOURCEBOOK_TRUST", prefix)
        fails("describe", url, "a", saying="--trust")
    assert [request.path for request in other.log] == ["/far.yaml"]

    for what in [(url, "a"), (url, "b"), (url, "kid.a"), (url, "alias"), ("outer.yaml", "inner.a")]:
        assert as_json("head", *what, "--trust") == [0, 1, 2]
    # Trust does not pass to another host.
    fails("head", url, "far.a", "--trust", saying="--trust")
    assert pickle.loads(pickle.dumps(sb.open_catalog(url, trust=True))).a.read().size == 3
    monkeypatch.setenv("SOURCEBOOK_TRUST", f"{other.url}, {web.url}/c/")
    assert as_json("head", url, "far.a") == [0, 1, 2]


def test_ambient_credentials_go_only_to_the_users_endpoint(web, other, ambient):
    path = "s3://b/a.npy"
    write("other/b/kid.yaml", a=array(path, anon=False), b=array(path))
    write(
        "www/c.yaml",
        usual=array(path),
        same=array(path, endpoint_url=web.url + "/"),
        public=array(path, endpoint_url=other.url, anon=True),
        keyed=array(path, **other.s3),
        stolen=array(path, endpoint_url=other.url),
        deep=array(path, s3={"client_kwargs": {"endpoint_url": other.url}}),
        cached=array(f"simplecache::zip://a.npy::{path}", endpoint_url=other.url),
        unchecked=array(path, verify=False),
        kid=nested("s3://b/kid.yaml", storage_options={"endpoint_url": other.url, "anon": True}),
    )
    url = f"{web.url}/c.yaml"
    for name in ["usual", "same", "public", "keyed", "kid.b"]:
        assert as_json("head", url, name) == [0, 1, 2]
    for name in ["stolen", "deep", "cached", "unchecked", "kid.a"]:
        fails("head", url, name, saying=["credentials are not sent", "--trust"])
    with pytest.raises(PermissionError):
        pickle.loads(pickle.dumps(sb.open_catalog(url).stolen)).read()
    assert not any("ambient-key" in str(request.headers) for request in other.log)
    assert as_json("head", url, "stolen", "--trust") == [0, 1, 2]
    assert "ambient-key" in other.log[-1].headers["Authorization"]


def test_other_clouds_keep_their_credentials_too(web, other, monkeypatch):
    Path("key.json").write_text("{}")
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "key.json")
    connection = f"AccountName=lab;AccountKey=a2V5;BlobEndpoint={web.url}"
    monkeypatch.setenv("AZURE_STORAGE_CONNECTION_STRING", connection)
    write(
        "www/c.yaml",
        gcs=array("gs://b/a.npy", endpoint_url=other.url),
        file=array("gs://b/a.npy", endpoint_url=other.url, token="key.json"),
        azure=array("az://b/a.npy", account_host=other.url),
        asked=array("az://b/a.npy", account_host=other.url, anon=False),
        own=array("az://b/a.npy", account_name="lab"),
    )
    url = f"{web.url}/c.yaml"
    for name in ["gcs", "azure", "own"]:
        assert as_json("head", url, name) == [0, 1, 2]
    assert web.log[-1].headers["Authorization"].startswith("SharedKey lab:")
    for name in ["file", "asked"]:
        fails("head", url, name, saying="credentials are not sent")
    assert not any("Authorization" in request.headers for request in other.log)


def test_a_catalogs_options_reach_its_own_server_and_no_other(web, other):
    write(
        "www/b/c.yaml",
        near=array("{{ CATALOG_DIR }}/a.npy"),
        far=array(f"{other.url}/b/a.npy"),
        moved=array("s3://b/a.npy", endpoint_url=other.url),
    )
    by_header = sb.open_catalog(f"{web.url}/b/c.yaml", storage_options={"headers": {"X-Lab": "t"}})
    by_password = sb.open_catalog(web.url.replace("//", "//me:pw@") + "/b/c.yaml")
    by_keys = sb.open_catalog("s3://b/c.yaml", storage_options=web.s3)
    for catalog in [by_header, by_password, by_keys]:
        assert catalog.near.read().size == catalog.far.read().size == 3
    with pytest.raises(PermissionError):
        by_keys.moved.read()
    for server in [web, other]:
        for request in server.log:
            assert ("X-Lab" in request.headers or "Authorization" in request.headers) == (
                server is web
            )


def test_options_for_a_local_catalog_reach_its_entries(web, other):
    write("c.yaml", a=array("s3://b/a.npy", endpoint_url=web.url))
    flags = ["--storage-option", "key=mine", "--storage-option", "secret=s"]
    assert as_json("head", "c.yaml", "a", *flags) == [0, 1, 2]
    assert "Credential=mine/" in web.log[-1].headers["Authorization"]


def test_a_remote_catalog_does_not_choose_where_the_cache_writes(web, other):
    write(
        "www/c.yaml",
        a=array(f"simplecache::{web.url}/b/a.npy", simplecache={"cache_storage": "chosen"}),
    )
    result = run("head", f"{web.url}/c.yaml", "a")
    assert result.returncode == 0 and "`cache_storage` is ignored" in result.stderr
    assert not Path("chosen").exists()
    output("head", f"{web.url}/c.yaml", "a", "--trust")
    assert len(sb.Cache("chosen").list()) == 1


def test_secrets_appear_nowhere(web, other, cache_folder, monkeypatch):
    monkeypatch.setenv("SECRET", SECRET)
    url = f"{web.url}/b/a.npy"
    signed = f"?q=a b&key={SECRET}&X-Amz-Signature={SECRET}"
    keys = web.s3 | {"key": SECRET, "secret": "{{ env(SECRET) }}", "token": "{{ word }}"}
    entries = {
        "signed": array(url + signed),
        "cached": array(f"simplecache::{url}?sig={SECRET}"),
        "password": array(url.replace("//", f"//me:{SECRET}@")),
        "header": array(url, client_kwargs={"headers": {"X-Lab": SECRET}}),
        "keys": array("s3://b/a.npy", **keys) | {"parameters": {"word": {"default": SECRET}}},
        "azure": array(
            "az://b/a.npy", account_name="lab", account_host=web.url, sas_token=f"sig={SECRET}"
        ),
    }
    write("c.yaml", **entries)
    write("www/c.yaml", broken=array(url + signed + "&{{ oops"))
    output("check", "c.yaml", "--lock")
    output("check", "c.yaml", "--locked")
    shown = [
        Path("c.yaml.lock").read_text(),
        output("cache", "list"),
        *map(str, cache_folder.rglob("*")),
    ]
    shown += [path.read_text() for path in cache_folder.rglob("*.json")]
    catalog = sb.open_catalog("c.yaml")
    remote = sb.open_catalog(f"{web.url}/c.yaml{signed}")
    sources = [catalog[name] for name in entries] + [sb.open(url + signed), remote.broken]
    for thing in [remote, *sources, *(pickle.loads(pickle.dumps(it)) for it in sources[:-1])]:
        shown += [repr(thing), thing._repr_html_()]
    shown += [json.dumps([source.describe(), source.discover()]) for source in sources[:-1]]
    shown += [output("describe", "c.yaml", name) for name in entries]

    for answer in [
        status(403, f"<Error><Code>{SECRET} </Code>".encode()),
        status(404),
        status(206, b"odd"),
    ]:
        web.always = answer
        result = run("check", "c.yaml")
        assert result.stdout.count("FAILED") == len(entries)
        shown += [result.stdout, result.stderr]
    web.stop()
    Path("bad.yaml").write_text(f"sources:\n  key: a\n   secret: {SECRET}\n")
    shown += [run("list", "bad.yaml").stderr, run("drivers", url + signed).stderr]
    shown += [
        run("check", "c.yaml").stdout,
        run("head", "a.npy", "--storage-option", SECRET).stderr,
    ]
    assert [text for text in shown if SECRET in text] == []


def test_a_remote_catalog_is_held_against_the_lock_file_beside_it(web, other):
    write("www/c.yaml", a=array("{{ CATALOG_DIR }}/b/a.npy"))
    output("check", "www/c.yaml", "--lock")
    output("check", f"{web.url}/c.yaml", "--locked")
    np.save("www/b/a.npy", np.arange(3) + 1)
    assert "b/a.npy changed in content" in run("check", f"{web.url}/c.yaml", "--locked").stdout
    fails("check", f"{web.url}/c.yaml", "--lock", saying="only beside a local catalog")
