"""Servers that ask for a pause, and redirects that need not be followed twice."""

import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import numpy as np
import pytest

import sourcebook as sb
from servers import Web, status
from support import assert_same, fails, values

NOON = 1_700_000_000
HOUR_LATER = time.gmtime(NOON + 3600)


@pytest.fixture
def array(web):
    array = values("f8", (300, 1000))
    np.save("www/a.npy", array)
    return array


@pytest.mark.parametrize(
    ("code", "headers"),
    [
        (503, {"Retry-After": "3600"}),
        (503, {"Retry-After": formatdate(NOON + 3600, usegmt=True)}),
        (429, {"Retry-After": time.strftime("%A, %d-%b-%y %H:%M:%S GMT", HOUR_LATER)}),
        (429, {"Retry-After": time.asctime(HOUR_LATER)}),
        (429, {"RateLimit": '"api";r=7;t=9000, "resolvers";r=0;t=3600'}),
        (429, {"RateLimit-Reset": "3600"}),
        (429, {"X-RateLimit-Reset": str(NOON + 3600)}),
        (429, {"X-RateLimit-Reset": f"{NOON + 3600}000", "X-RateLimit-Remaining": "0"}),
    ],
)
def test_every_way_to_ask_for_a_pause_is_read_by_the_servers_clock(web, code, headers):
    def refuse(handler):
        handler.date_time_string = lambda: formatdate(NOON, usegmt=True)
        return handler.reply(code, b"", headers)

    web.always = refuse
    with pytest.raises(OSError, match=r"try again in 3600 s.*exceed 600 s.*`max_wait`"):
        sb.open(f"{web.url}/a.npy")
    assert len(web.log) == 1


def test_a_quota_that_is_not_used_up_is_not_waited_for(web, array):
    web.script = [status(429, X_RateLimit_Remaining="40", X_RateLimit_Reset="3600")]
    assert_same(sb.open(f"{web.url}/a.npy").read(), array)


def test_a_pause_holds_back_every_request_to_the_host_and_says_so_meanwhile(web, array):
    url = f"{web.url}/a.npy"
    times = []
    limit = status(429, RateLimit='"resolvers";r=0;t=1')
    web.script = [lambda handler: times.append(time.monotonic()) or limit(handler)]
    web.always = lambda handler: times.append(time.monotonic())
    others = []
    with ThreadPoolExecutor() as pool, warnings.catch_warnings():
        warnings.simplefilter("always")
        warnings.showwarning = lambda text, *_: others.append((text, pool.submit(sb.open, url)))
        assert_same(sb.open(url).read(), array)
        ((notice, other),) = others
        assert other.result().shape == array.shape
    assert f"{web.url} is busy or limits the rate" in str(notice) and "600 s" in str(notice)
    assert min(times[1:]) - times[0] >= 1


@pytest.mark.parametrize(
    "refusal",
    [status(429), status(503), status(503, b"<Code>SlowDown</Code>"), status(429, Retry_After="0")],
)
def test_the_wait_is_bounded_by_the_option(web, refusal):
    web.always = refusal
    with pytest.raises(OSError, match=r"exceed 0\.25 s"):
        sb.open(f"{web.url}/a.npy", storage_options={"max_wait": 0.25})
    assert len(web.log) > 1


def test_the_wait_can_be_set_in_the_environment(web, array, monkeypatch):
    web.always = status(429, Retry_After="1")
    monkeypatch.setenv("SOURCEBOOK_MAX_WAIT", "0")
    fails("head", f"{web.url}/a.npy", saying=["429", "exceed 0 s"])
    monkeypatch.setenv("SOURCEBOOK_MAX_WAIT", "long")
    fails("head", f"{web.url}/a.npy", saying=["SOURCEBOOK_MAX_WAIT", "seconds"])
    assert len(web.log) == 1


@pytest.mark.filterwarnings("ignore::sourcebook.StorageWarning")
def test_a_rate_limit_does_not_fail_a_read_that_gets_on(web):
    arrays = values("i4", (5, 3))
    for index, array in enumerate(arrays):
        np.save(f"www/{index}.npy", array)
    last_served = [0]

    def one_in_a_while(handler):
        with web.lock:
            if time.monotonic() - last_served[0] < 0.4:
                return handler.reply(429, b"", {"Retry-After": "0.4"})
            last_served[0] = time.monotonic()

    web.always = one_in_a_while
    paths = [f"{web.url}/{index}.npy" for index in range(5)]
    # The last of the five files waits for 1.6 s.
    assert_same(sb.open(paths, "numpy", storage_options={"max_wait": 1.3}).read(), arrays)


@pytest.mark.parametrize("limit", [status(429, Retry_After="3600"), status(503)])
def test_a_cached_copy_stands_in_and_a_file_without_one_is_still_fetched(web, array, limit):
    np.save("www/b.npy", array + 1)
    urls = [f"simplecache::{web.url}/{name}.npy" for name in "ab"]
    sb.open(urls[0])
    web.always = lambda handler: handler.seen.path == "/a.npy" and limit(handler)
    with pytest.warns(sb.StorageWarning, match="cached copy"):
        source = sb.open(urls, storage_options={"max_wait": 0})
        assert_same(source.read(), np.stack([array, array + 1]))


def test_a_redirects_target_is_reused_until_it_fails(web, array):
    signature = ["1"]
    expired = status(403)
    login = status(200, b"<!DOCTYPE html><title>Log in</title>", Content_Type="text/html")
    with Web("front") as front:
        front.always = lambda handler: handler.reply(
            302, b"", {"Location": f"{web.url}/a.npy?sig={signature[0]}", "Set-Cookie": "s=1"}
        )
        headers = {"Authorization": "Bearer t", "Cookie": "mine=1"}
        source = sb.open(f"{front.url}/a.npy", storage_options={"headers": headers})
        for row in range(100, 300, 40):
            assert_same(source[row], array[row])
        assert len(front.log) == 1 and len(web.log) > 5
        for resolves, refusal in [(2, expired), (3, login)]:
            signature[0] = str(resolves)
            web.always = lambda h, refusal=refusal: (
                h.seen.query["sig"] != signature[0] and refusal(h)
            )
            for row in [50 * resolves + 1, 50 * resolves + 30]:
                assert_same(source[row], array[row])
            assert len(front.log) == resolves
    assert not any(name in request.headers for request in web.log for name in headers)


def test_a_target_that_serves_only_its_own_range_is_not_reused(web, array):
    def bind_range(handler):
        if "range" not in handler.seen.query:
            return status(302, Location=f"/a.npy?range={handler.headers['Range']}")(handler)
        handler.headers.replace_header("Range", handler.seen.query["range"])

    web.always = bind_range
    source = sb.open(f"{web.url}/a.npy")
    for row in [100, 200]:
        assert_same(source[row], array[row])


def test_a_url_that_leads_to_a_new_file_is_followed_again_on_opening(web, array):
    np.save("www/b.npy", array + 1)
    latest = ["/a.npy"]
    web.always = lambda h: h.seen.path == "/latest.npy" and status(302, Location=latest[0])(h)
    assert_same(sb.open(f"{web.url}/latest.npy").read(), array)
    latest[0] = "/b.npy"
    assert_same(sb.open(f"{web.url}/latest.npy").read(), array + 1)


def test_a_session_cookie_goes_back_to_its_own_host_alone(web, array):
    with Web("login") as login:

        def require_session(handler):
            if handler.seen.path == "/welcome":
                return status(302, Location="/a.npy", Set_Cookie="id=known; Path=/")(handler)
            if handler.headers["Cookie"] != "id=known":
                return status(302, Location=f"{login.url}/in", Set_Cookie="id=new")(handler)

        web.always = require_session
        login.always = status(302, Location=f"{web.url}/welcome", Set_Cookie="login=secret")
        assert_same(sb.open(f"{web.url}/a.npy").read(), array)
        assert [request.headers["Cookie"] for request in login.log] == [None]
        assert {request.headers["Cookie"] for request in web.log} == {None, "id=new", "id=known"}
        # Another source starts without the session.
        sb.open(f"{web.url}/a.npy")
        assert len(login.log) == 2
