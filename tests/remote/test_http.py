"""Web servers, well and badly behaved."""

import gzip
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sourcebook as sb
from servers import Web, cut, program, reset, status, together, trickle
from support import DEMO, as_json, assert_same, conforms, fails, read_array, run, values, write_tar


def serve(web, shape=(300, 1000), name="a.npy", seed=0):
    array = values("f8", shape, seed)
    np.save(web.folder / name, array)
    return array, f"{web.url}/{name}"


def test_a_small_file_costs_one_request(web):
    array, url = serve(web, (256, 128))
    assert_same(sb.open(url).read(), array)
    assert len(web.log) == 1
    assert_same(read_array(url), array)
    assert len(web.log) == 2


def test_a_partition_moves_little_more_than_its_own_bytes(web):
    array, url = serve(web, (4000, 1000))
    assert_same(sb.open(url, chunks=500).read_partition(5), array[2500:3000])
    assert web.sent < array[2500:3000].nbytes + (1 << 19)


def test_the_columns_of_a_fortran_file_share_requests(web):
    array = np.asfortranarray(values("f8", (2000, 500)))
    np.save("www/f.npy", array)
    assert_same(sb.open(f"{web.url}/f.npy")[100:1900], array[100:1900])
    assert len(web.log) <= 4


def test_a_slice_of_a_tall_fortran_file_is_fetched_once(web):
    array = np.asfortranarray(values("f8", (8000, 300)))
    np.save("www/f.npy", array)
    assert_same(sb.open(f"{web.url}/f.npy")[:, 1:], array[:, 1:])
    assert web.sent < array.nbytes + (1 << 19)


@pytest.mark.parametrize("read", [lambda s: s.read(), lambda s: list(s.read_chunked())])
def test_dozens_of_requests_are_in_flight_on_one_thread(web, read):
    np.save("www/a.npy", np.zeros((64, 1 << 20), "u1"))
    source = sb.open(f"{web.url}/a.npy", chunks=2)
    web.script = together(24)
    sb.set_threads(1)
    try:
        read(source)
    finally:
        sb.set_threads(None)
    assert not web.script


@pytest.mark.parametrize(
    "habits",
    [
        {"ranges": False},
        {"ranges": False, "length": False},
        {"ranges": False, "tags": False, "dates": False},
        {"gzip": True},
        {"gzip": True, "length": False},
    ],
)
def test_a_server_without_parts_gives_one_whole_download(web, habits):
    vars(web).update(habits)
    array, url = serve(web)
    source = sb.open(url, chunks=70)
    assert_same(source.read_partition(3), array[210:280])
    assert_same(source.read(), array)
    frame = pd.DataFrame({"n": range(1000), "text": "row"})
    frame.to_csv("www/t.csv", index=False)
    assert sb.open(f"{web.url}/t.csv").read().n.tolist() == frame.n.tolist()
    assert len(web.log) == 2


def test_parts_without_a_length_or_a_version(web):
    web.length = web.tags = web.dates = False
    array, url = serve(web)
    assert_same(sb.open(url)[200:210], array[200:210])
    assert web.sent < array.nbytes / 4


def test_parts_of_a_compressed_reply_are_not_taken_for_the_file(web):
    array, url = serve(web)
    packed = gzip.compress(Path("www/a.npy").read_bytes(), 1)
    part = f"bytes 0-99/{len(packed)}"
    web.script = [
        status(206, packed[:100], Content_Encoding="gzip", Content_Range=part),
        status(200, packed, Content_Encoding="gzip"),
    ]
    assert_same(sb.open(url).read(), array)


def test_a_server_that_stops_giving_parts(web):
    array, url = serve(web)
    source = sb.open(url)
    web.ranges = False
    assert_same(source[250:], array[250:])
    web.log.clear()
    assert_same(source.read(), array)
    assert not web.log


FAULTS = [status(500), status(503), status(429, Retry_After="0"), reset, cut(0), cut(1000)]


@pytest.mark.parametrize("ranges", [True, False])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_retried_at_any_step(web, fault, ranges):
    array, url = serve(web)
    web.ranges = ranges
    web.script = [fault, fault, None, fault, fault]
    assert_same(sb.open(url).read(), array)


def test_a_cut_body_is_resumed_however_often(web):
    array, url = serve(web)
    web.always = cut(50_000)
    assert_same(sb.open(url).read(), array)
    assert web.sent < 1.2 * array.nbytes


def test_a_body_that_is_always_cut_is_never_taken_for_the_file(web):
    Path("www/t.csv").write_text("n\n" + "1\n" * 1000)
    web.ranges = web.length = False
    web.script = [cut(100), cut(100), status(409)]
    fails("head", f"{web.url}/t.csv", saying=["t.csv", "409"])


def test_a_server_that_is_down_or_asks_for_an_hour_fails_at_once(web):
    web.always = status(503, Retry_After="3600")
    fails("head", f"{web.url}/a.npy", saying=[f"{web.url}/a.npy", "503"])
    assert len(web.log) == 1
    web.stop()
    with pytest.raises(OSError, match=r"a.npy: cannot reach the server"):
        sb.open(f"{web.url}/a.npy")


def test_silence_times_out_and_slowness_does_not(web):
    array, url = serve(web, (10, 1000))
    web.script = [lambda handler: time.sleep(3), trickle(0.03)]
    assert_same(sb.open(url, storage_options={"timeout": 1}).read(), array)
    assert len(web.log) == 2


@pytest.mark.parametrize("tags", [True, False])
@pytest.mark.parametrize("change", ["rewrite", "shrink", "delete"])
def test_a_file_that_changes_is_an_error(web, tags, change):
    web.tags = tags
    _, url = serve(web)
    source = sb.open(url)
    serve(web, (10 if change == "shrink" else 300, 1000), seed=1)
    os.utime("www/a.npy", (1, 1))
    if change == "delete":
        Path("www/a.npy").unlink()
    with pytest.raises(sb.ChangedError, match=r"a.npy"):
        source.read()


def test_a_change_between_a_cut_and_its_resumption_is_an_error(web):
    _, url = serve(web)
    web.script = [cut(1000), lambda handler: serve(web, seed=1) and None]
    fails("head", url, saying="has changed")


def test_not_found_and_denied_say_so(web):
    with pytest.raises(FileNotFoundError, match=f"{web.url}/gone.npy: not found"):
        sb.open(f"{web.url}/gone.npy")
    web.always = status(403)
    with pytest.raises(PermissionError, match=f"{web.url}/a.npy: access denied"):
        sb.open(f"{web.url}/a.npy")
    web.always = None
    fails("head", f"{web.url}/*.npy", saying="cannot be listed")
    Path("www/empty.npy").touch()
    fails("head", f"{web.url}/empty.npy", saying=["empty.npy", "0"])


def test_headers_follow_a_redirect_only_on_their_own_host(web):
    array, url = serve(web)
    with Web("front") as front:
        target = {"/old": "/older", "/older": f"{url}?sig=1", "/loop": "/loop"}
        front.always = lambda h: h.reply(302, b"", {"Location": target[h.seen.path]})
        options = {"headers": {"Authorization": "Bearer t", "X-Api-Key": "k"}}
        assert_same(sb.open(f"{front.url}/old", storage_options=options).read(), array)
        assert all(request.headers["X-Api-Key"] == "k" for request in front.log)
        assert not any(
            name in request.headers for request in web.log for name in options["headers"]
        )
        fails("head", f"{front.url}/loop", saying="redirects")


def test_a_password_in_the_url_and_odd_names(web):
    array, _ = serve(web, (3,), "é #1.npy")
    assert_same(sb.open(web.url.replace("//", "//me:p%40ss@") + "/é %231.npy#top").read(), array)
    assert web.log[0].headers["Authorization"] == "Basic bWU6cEBzcw=="


def test_certificates_are_checked():
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out ca.pem"
    limits = ["subjectAltName=IP:127.0.0.1", "basicConstraints=CA:FALSE"]
    extensions = [part for limit in limits for part in ("-addext", limit)]
    subprocess.run([*command.split(), *extensions], check=True, capture_output=True)
    Path("both.pem").write_text(Path("key.pem").read_text() + Path("ca.pem").read_text())
    with Web("www", "both.pem") as web:
        array, url = serve(web)
        fails("head", url, saying="certificate")
        for verify in ["ca.pem", "false"]:
            assert_same(read_array(url, "--storage-option", f"verify={verify}"), array)


def self_signed(name, *options, host="127.0.0.1"):
    """What `openssl req -x509` gives by default, which is the certificate of an authority."""
    command = (
        f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN={name}"
    )
    files = ["-keyout", "key.pem", "-out", f"{name}.pem"]
    extension = ["-addext", f"subjectAltName=IP:{host}"]
    subprocess.run(
        [*command.split(), *files, *extension, *options], check=True, capture_output=True
    )
    Path("both.pem").write_text(Path("key.pem").read_text() + Path(f"{name}.pem").read_text())
    return "both.pem"


def test_the_very_certificate_that_the_user_names_is_accepted_for_its_host(monkeypatch):
    with Web("www", self_signed("elsewhere", host="127.0.0.2")) as web:
        array, url = serve(web)
        fails("head", url, "--storage-option", "verify=elsewhere.pem", saying="not valid for name")
    with Web("www", self_signed("own")) as web:
        url = f"{web.url}/a.npy"
        fails("head", url, "--storage-option", "verify=elsewhere.pem", saying="certificate")
        assert_same(read_array(url, "--storage-option", "verify=own.pem"), array)
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", "own.pem")
        assert_same(read_array(url), array)
        fails("head", url, "--storage-option", "verify=true", saying="certificate")

        # The variable adds to the system's certificates, and a stale one does no harm.
        with Web("www", self_signed("system", "-addext", "basicConstraints=CA:FALSE")) as other:
            monkeypatch.setenv("SSL_CERT_FILE", "system.pem")
            assert_same(read_array(f"{other.url}/a.npy"), array)
            monkeypatch.setenv("REQUESTS_CA_BUNDLE", "gone.pem")
            assert "REQUESTS_CA_BUNDLE is ignored" in run("head", f"{other.url}/a.npy").stderr


def test_a_named_certificate_that_has_expired_is_refused():
    self_signed("old")
    renew = "openssl x509 -in old.pem -signkey key.pem -days -1 -out expired.pem"
    subprocess.run(renew.split(), check=True, capture_output=True)
    Path("both.pem").write_text(Path("key.pem").read_text() + Path("expired.pem").read_text())
    with Web("www", "both.pem") as web:
        fails("head", serve(web)[1], "--storage-option", "verify=expired.pem", saying="xpired")


def test_every_driver_conforms(web, demo_files):
    demo_files(web.folder)
    tars = [f"{web.url}/shapes/{name}.tar" for name in ["circle", "square"]]
    conforms(tars, driver="tar_images")
    conforms([f"{web.url}/scans/2024-03-0{day}.npy" for day in (1, 2)], chunks=16)
    for name in ["weather.h5", "packed.npz", "t.csv", "t.csv.gz", "t.parquet"]:
        conforms(f"{web.url}/{name}")


def test_parquet_and_gzip_take_few_requests(web):
    frame = pd.DataFrame(values([("a", "f8"), ("b", "f8"), ("c", "f8")], 200_000))
    frame.to_parquet("www/t.parquet", data_page_size=4096, row_group_size=100_000)
    assert sb.open(f"{web.url}/t.parquet").read(columns=["b"]).b.equals(frame.b)
    assert len(web.log) <= 5
    assert web.sent < Path("www/t.parquet").stat().st_size / 2
    frame[:50_000].to_csv("www/t.csv.gz", index=False)
    web.log.clear()
    assert sb.open(f"{web.url}/t.csv.gz").read().equals(frame[:50_000])
    assert len(web.log) < 16


def test_ctrl_c_stops_a_wait_for_the_network(web):
    web.always = lambda handler: time.sleep(60)
    code = "import signal, sys, sourcebook as sb\n"
    code += "signal.signal(signal.SIGINT, signal.default_int_handler); sb.open(sys.argv[1])"
    command = [sys.executable, "-c", code, f"{web.url}/a.npy"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as child:
        while not web.log and child.poll() is None:
            time.sleep(0.01)
        child.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in child.communicate(timeout=20)[1]


def test_a_part_under_status_200_is_not_taken_for_the_whole(web):
    def mislabel(handler):
        reply = handler.reply
        handler.reply = lambda code, *rest: reply(200, *rest)

    Path("www/t.csv").write_text("n\n" + "1\n" * 300_000)
    web.always = mislabel
    assert len(sb.open(f"{web.url}/t.csv").read()) == 300_000


def test_a_server_that_refuses_ranges_or_misnames_an_encoding(web):
    array, url = serve(web)
    whole = status(200, Path("www/a.npy").read_bytes(), Content_Encoding="UTF-8")
    web.script = [status(400), whole]
    assert_same(sb.open(url).read(), array)


def test_a_web_page_is_not_data(web):
    web.always = status(200, b"<!DOCTYPE html>\n<title>Log in</title>", Content_Type="text/html")
    fails("head", f"{web.url}/t.csv", saying=["t.csv", "web page"])
    flags = ["--storage-option", "anon=true", "--storage-option", f"endpoint_url={web.url}"]
    fails("head", "s3://b/*.csv", *flags, saying="no listing")
    web.always = status(200, b"n\n1\n", Content_Type="text/html")
    assert sb.open(f"{web.url}/t.csv").read().n.tolist() == [1]


def test_globs_and_folders_through_index_pages():
    shutil.copytree(DEMO.parent, "www")
    np.save("www/data/scans/é #1.npy", np.arange(3))
    with program(
        [sys.executable, "-um", "http.server", "-b", "127.0.0.1", "-d", "www", "0"]
    ) as url:
        for entry in ["scans", "weather", "shapes"]:
            assert as_json("head", f"{url}/demo.yaml", entry) == as_json("head", DEMO, entry)
        assert as_json("head", f"{url}/**/é*.npy") == [[0, 1, 2]]
        fails("head", f"{url}/data/scans", "--driver", "csv", saying="web page")


def test_names_become_the_same_data_as_on_a_disk():
    sites = ["50%", "Köln", "New York", "no#1", "why?"]
    pd.DataFrame({"site": sites, "n": range(5)}).to_parquet("www/hive", partition_cols=["site"])
    for site in sites:
        Path(f"www/{site}.csv").write_text("n\n1\n")
        write_tar(f"www/tars/{site}.tar", {"0.jpg": b"x"})
    Path("www/c.yaml").write_text("sources: {hive: {driver: parquet, args: {path: hive}}}")
    as_json("check", "www/c.yaml", "--lock")
    with program(
        [sys.executable, "-um", "http.server", "-b", "127.0.0.1", "-d", "www", "0"]
    ) as url:
        assert sorted(sb.open(f"{url}/hive", "parquet").read()["site"]) == sites
        assert sorted(sb.open(url + "/{site}.csv", "csv").read()["site"]) == sites
        assert sb.open(f"{url}/tars").classes == sb.open("www/tars").classes
        as_json("check", f"{url}/c.yaml", "--locked")


@pytest.mark.parametrize(
    "options",
    [
        {"username": "me", "password": "p@ss"},
        {"client_kwargs": {"auth": ("me", "p@ss", "latin1")}, "allow_redirects": True},
        {"Authorization": "Basic bWU6cEBzcw=="},
    ],
)
def test_the_usual_ways_to_give_a_password(web, options):
    source = sb.open(serve(web)[1], storage_options=options)
    assert web.log[0].headers["Authorization"] == "Basic bWU6cEBzcw=="
    assert "p@ss" not in source._repr_html_() and "bWU6" not in source._repr_html_()
