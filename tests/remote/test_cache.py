"""The cache, and archives."""

import io
import os
import pty
import subprocess
import sys
import tarfile
import time
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import sourcebook as sb
from servers import Web, status, trickle
from support import (
    BINARY,
    as_json,
    assert_same,
    conforms,
    fails,
    output,
    read_array,
    run,
    values,
    write_tar,
)


def serve(web, name="a.npy", seed=0):
    array = values("f8", (100, 1000), seed)
    (web.folder / name).parent.mkdir(exist_ok=True)
    np.save(web.folder / name, array)
    return array, f"simplecache::{web.url}/{name}"


def npy(array):
    content = io.BytesIO()
    np.save(content, array)
    return content.getvalue()


def write_catalog(**sources):
    Path("c.yaml").write_text(yaml.safe_dump({"sources": sources}))
    return sb.open_catalog("c.yaml")


@pytest.mark.parametrize("layer", ["simplecache", "filecache"])
@pytest.mark.parametrize(
    "habits",
    [{}, {"tags": False}, {"ranges": False}, {"gzip": True, "tags": False, "dates": False}],
)
def test_a_file_is_downloaded_once(web, layer, habits):
    vars(web).update(habits)
    array, url = serve(web)
    assert_same(read_array(url.replace("simplecache", layer)), array)
    sent = web.sent
    assert sent < 1.01 * array.nbytes
    assert_same(sb.open(url).read(), array)
    assert web.sent == sent


def test_a_new_version_replaces_the_old(web):
    _, url = serve(web)
    old = sb.open(url)
    array, _ = serve(web, seed=1)
    assert_same(sb.open(url).read(), array)
    assert len(sb.Cache().list()) == 1
    with pytest.raises(sb.ChangedError):
        old.read()
    Path("www/a.npy").unlink()
    fails("head", url, saying="not found")


def test_equal_names_on_other_endpoints_and_paths_stay_apart(web):
    with Web("other") as other:
        cases = [(web, "b/a.npy"), (web, "c/a.npy"), (other, "b/a.npy")]
        arrays = [serve(server, name, seed)[0] for seed, (server, name) in enumerate(cases)]

        def check():
            for (server, name), array in zip(cases, arrays, strict=True):
                options = {"s3": server.s3, "simplecache": {"same_names": True}}
                assert_same(
                    sb.open(f"simplecache::s3://{name}", storage_options=options).read(), array
                )

        check()
    web.stop()
    with pytest.warns(sb.StorageWarning):
        check()


def test_a_copy_stands_in_for_a_server_that_is_down_and_says_so(web):
    array, url = serve(web, "b/a.npy")
    glob = {"path": "simplecache::s3://b/*.npy", "storage_options": web.s3}
    expected = output("head", url), sb.open(**glob).read()
    web.always = status(403)
    fails("head", url, saying="denied")
    web.stop()
    result = run("head", url)
    assert (result.returncode, result.stdout) == (0, expected[0])
    assert "unreachable" in result.stderr and "cached copy" in result.stderr
    with pytest.warns(sb.StorageWarning, match="unreachable") as caught:
        assert_same(sb.open(**glob).read(), array[None])
    assert caught[0].filename == __file__
    fails("head", url.replace("a.npy", "other.npy"), saying="cannot reach")


def test_a_url_that_refuses_head_is_still_checked(web):
    _, url = serve(web)
    web.always = lambda handler: handler.command == "HEAD" and handler.reply(403)
    sb.open(url)
    web.log.clear()
    sb.open(url)
    assert [request.headers["Range"] for request in web.log] == [None, "bytes=0-0"]


def test_list_and_clear(web, cache_folder):
    array, url = serve(web)
    source = sb.open(url)
    (entry,) = as_json("cache", "list")
    assert (entry["location"], entry["size"]) == (f"{web.url}/a.npy", array.nbytes + 128)
    assert sb.Cache().list() == [entry]
    assert f"{web.url}/a.npy" in output("cache", "list")
    (cache_folder / "mine.txt").write_text("kept")
    assert as_json("cache", "clear") == {"freed": entry["size"]}
    assert [path.name for path in cache_folder.rglob("*") if path.is_file()] == ["mine.txt"]
    # A source that is open fetches its copy again.
    assert_same(source.read(), array)
    Path(entry["path"]).write_bytes(b"cut")
    assert_same(read_array(url), array)


def test_the_entries_used_longest_ago_are_evicted(web, monkeypatch):
    monkeypatch.setenv("SOURCEBOOK_CACHE_LIMIT", "2MB")
    urls = {name: serve(web, name + ".npy")[1] for name in "abc"}
    for name in "abac":
        output("inspect", urls[name])
    assert [entry["location"][-5] for entry in as_json("cache", "list")] == ["c", "a"]
    monkeypatch.setenv("SOURCEBOOK_CACHE_LIMIT", "1")
    assert sb.open(list(urls.values())).read().shape == (3, 100, 1000)
    monkeypatch.setenv("SOURCEBOOK_CACHE_LIMIT", "much")
    fails("inspect", urls["a"], saying="SOURCEBOOK_CACHE_LIMIT")


def test_cache_storage_and_a_folder_that_cannot_be_made(web):
    array, url = serve(web)
    options = {"simplecache": {"cache_storage": "own"}, "filecache": {"cache_storage": "no"}}
    assert_same(sb.open(url, storage_options=options).read(), array)
    assert (len(as_json("cache", "list", "--folder", "own")), sb.Cache().list()) == (1, [])
    fails("head", url, "--storage-option", "cache_storage=www/a.npy/x", saying="the cache in")


def test_of_many_processes_one_downloads(web):
    array, url = serve(web)
    web.delay = 0.3
    commands = [[BINARY, "export", url, "--to", f"{index}.npy"] for index in range(6)]
    assert [child.wait() for child in list(map(subprocess.Popen, commands))] == [0] * 6
    for index in range(6):
        assert_same(np.load(f"{index}.npy"), array)
    assert web.sent == array.nbytes + 128


def test_a_killed_download_leaves_nothing_that_passes_for_whole(web, cache_folder):
    array, url = serve(web)
    web.script = [None, trickle(1)]
    with subprocess.Popen([BINARY, "head", url]) as child:
        while len(web.log) < 2 and child.poll() is None:
            time.sleep(0.01)
        child.kill()
    assert list(cache_folder.rglob("*.part")) and as_json("cache", "list") == []
    assert_same(read_array(url), array)
    assert sorted(path.suffix for path in cache_folder.rglob("*.*")) == [".data", ".json"]


@pytest.mark.parametrize(
    "command",
    [
        [BINARY, "head"],
        [sys.executable, "-c", "import sys, sourcebook as sb; sb.open(sys.argv[1])"],
    ],
)
def test_a_download_shows_progress_at_a_terminal(web, command):
    _, url = serve(web)
    web.script = [None, trickle(0.003)]
    ours, theirs = pty.openpty()
    shown = b""
    with subprocess.Popen([*command, url], stdout=subprocess.DEVNULL, stderr=theirs):
        os.close(theirs)
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"Downloading" in shown and b"of 781.4 KiB" in shown


def test_cache_blocks(web):
    array, _ = serve(web, "b/a.npy")
    serve(web, "b/deep/c.npy")
    with tarfile.open("www/p.tar.gz", "w:gz") as tar:
        for name in ["one", "two"]:
            Path(f"{name}.csv").write_text(f"name\n{name}\n")
            tar.add(f"{name}.csv")

    def entry(driver, url, **block):
        args = {"urlpath": url, "storage_options": {"s3": web.s3}}
        return {"driver": driver, "args": args, "cache": [{"argkey": "urlpath", **block}]}

    packed = f"{web.url}/p.tar.gz"
    catalog = write_catalog(
        file=entry("numpy", f"{web.url}/b/a.npy", type="file", regex="b"),
        folder=entry("numpy", "s3://b/", type="dir", depth=1),
        one=entry("csv", packed, type="compressed", regex_filter=".*one.csv"),
        two=entry("csv", packed, type="compressed", regex_filter="two"),
        both=entry("csv", packed, type="compressed", decomp="tgz"),
        none=entry("csv", packed, type="compressed", regex_filter="three"),
        odd=entry("csv", packed, type="dat"),
    )
    for name, expected in {"one": ["one"], "two": ["two"], "both": ["one", "two"]}.items():
        assert catalog[name].to_dask().compute().name.tolist() == expected
    assert web.sent == Path("www/p.tar.gz").stat().st_size
    assert catalog.file.describe()["args"]["urlpath"] == f"{web.url}/b/a.npy"
    assert_same(catalog.file.read(), array)
    assert_same(catalog.folder.read(), array)
    assert sorted(e["kind"] for e in sb.Cache().list()) == ["download"] * 3 + ["unpacked"]
    fails("head", "c.yaml", "none", saying="selects none")
    fails("head", "c.yaml", "odd", saying=["`cache`", "dat"])


@pytest.mark.parametrize("suffix", ["zip", "tar", "tar.gz", "tar.bz2", "tar.xz"])
def test_members_of_archives(web, suffix):
    arrays = values("i4", (2, 50, 3))
    path = f"www/all.{suffix}"
    members = {"./d/a.npy": npy(arrays[0]), "d/b.npy": npy(arrays[1]), "d/._b.npy": b"junk"}
    if suffix == "zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in members.items():
                archive.writestr(name, content)
    else:
        write_tar("plain.tar", members)
        with tarfile.open("plain.tar") as plain, tarfile.open(path, "w:" + suffix[4:]) as tar:
            for member in plain:
                tar.addfile(member, plain.extractfile(member))
    kind = suffix[:3]
    url = f"{web.url}/all.{suffix}"
    assert_same(read_array(f"{kind}://d/b.npy::{path}"), arrays[1])
    assert_same(sb.open(f"{kind}://d/*.npy::{url}").to_dask().compute(), arrays)
    conforms(f"simplecache::{kind}://**/*.npy::{url}", chunks=20)
    fails("head", f"{kind}://d/c.npy::{url}", saying=["d/c.npy", f"all.{suffix}", "no such file"])
    Path(path).write_bytes(Path(path).read_bytes()[:150])
    fails("head", f"{kind}://d/a.npy::{path}", saying="cut short")


def test_a_member_of_a_remote_zip_moves_its_own_bytes(web):
    arrays = values("f8", (8, 100_000))
    np.savez("www/all.zip", *arrays)
    assert_same(sb.open(f"zip://arr_5.npy::{web.url}/all.zip.npz").read(), arrays[5])
    assert web.sent < 2 * arrays[5].nbytes


def test_a_catalog_within_an_archive():
    entry = {"driver": "numpy", "args": {"path": "{{ CATALOG_DIR }}/../data/a.npy"}}
    with zipfile.ZipFile("all.zip", "w") as archive:
        archive.writestr("cats/c.yaml", yaml.safe_dump({"sources": {"a": entry}}))
        archive.writestr("data/a.npy", npy(np.arange(3)))
    assert as_json("head", "zip://cats/c.yaml::all.zip", "a") == [0, 1, 2]


def test_a_members_name_never_decides_where_a_file_is_written(web, tmp_path, cache_folder):
    with tarfile.open("www/p.tgz", "w:gz") as tar:
        for name in ["../../../escaped.csv", f"{tmp_path}/absolute.csv"]:
            member = tarfile.TarInfo(name)
            member.size = 4
            tar.addfile(member, io.BytesIO(b"n\n1\n"))
    args = {"urlpath": f"{web.url}/p.tgz"}
    cache = [{"type": "compressed", "argkey": "urlpath"}]
    catalog = write_catalog(p={"driver": "csv", "args": args, "cache": cache})
    assert catalog.p.read().n.tolist() == [1, 1]
    for name in ["escaped.csv", "absolute.csv"]:
        assert not any((folder / name).exists() for folder in [tmp_path, *cache_folder.parents])
    assert {path.suffix for path in cache_folder.rglob("*.*")} == {".data", ".json"}


def test_folders_and_patterns_wait_once_for_a_silent_server(web):
    for day in ["mon", "tue"]:
        Path(f"www/b/{day}").mkdir(parents=True)
        Path(f"www/b/{day}/t.csv").write_text("n\n1\n")
    pd.DataFrame({"n": [1, 2], "day": ["a", "b"]}).to_parquet("www/b/pq", partition_cols=["day"])

    def read(path, driver):
        return sb.open(f"simplecache::s3://b/{path}", driver, storage_options=web.s3).read()

    pattern = read("{day}/t.csv", "csv")
    folder = read("pq", None)
    web.always = lambda handler: time.sleep(60)
    web.log.clear()
    with pytest.warns(sb.StorageWarning) as caught:
        assert read("{day}/t.csv", "csv").equals(pattern)
    assert (len(web.log), len(caught)) == (1, 1)
    web.stop()
    with pytest.warns(sb.StorageWarning):
        assert read("pq", None).equals(folder)


def test_headers_tell_copies_apart_and_signatures_do_not(web):
    web.always = lambda handler: handler.reply(200, f"n\n{handler.headers['X-Id']}\n".encode())
    for number in [11, 22]:
        source = sb.open(f"simplecache::{web.url}/t.csv", storage_options={"X-Id": number})
        assert source.read().n.tolist() == [number]
    web.always = None
    _, url = serve(web)
    for day, flag in [(1, "--lock"), (2, "--locked")]:
        signed = f"{url}?v=1&X-Amz-Date={day}&X-Amz-Signature={day}"
        write_catalog(a={"driver": "numpy", "args": {"path": signed}})
        web.log.clear()
        output("check", "c.yaml", flag)
    assert web.sent == 0
