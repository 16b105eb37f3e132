"""The habits of the real clouds and the options of their clients, on the scripted server."""

import base64
import gzip
import hashlib
import json
import os
from pathlib import Path
from urllib.parse import parse_qsl

import numpy as np
import pandas as pd
import pytest
import yaml

import sourcebook as sb
from servers import Web, status, tag
from support import as_json

ROWS = [0, 1, 2]


@pytest.fixture(autouse=True)
def bucket(web):
    Path("www/b").mkdir()
    np.save("www/b/a.npy", ROWS)


def read(url, **options):
    return sb.open(url, storage_options=options).read().tolist()


def as_reply(**fields):
    return status(200, json.dumps(fields).encode())


@pytest.mark.parametrize(
    "mark", [{"x-ms-resource-type": "directory"}, {"x-ms-meta-Hdi_isfolder": "true"}]
)
def test_a_folder_on_azure_answers_like_an_empty_file(web, mark):
    Path("www/b/t.parquet").mkdir()
    pd.DataFrame({"n": ROWS}).to_parquet("www/b/t.parquet/0.parquet")

    def blob(path, size):
        return (
            f"<Blob><Name>{path.relative_to('www/b')}</Name><Properties><Etag>{tag(path)}</Etag>"
            "<Last-Modified>Wed, 01 Jan 2020 00:00:00 GMT</Last-Modified><Content-Type/>"
            f"<Content-Length>{size}</Content-Length></Properties></Blob>"
        )

    def answer(handler):
        if "comp" in handler.seen.query:
            part = Path("www/b/t.parquet/0.parquet")
            items = blob(part, part.stat().st_size)
            if not handler.seen.query.get("prefix", "").startswith("t.parquet/"):
                items = blob(part.parent, 0) + "<BlobPrefix><Name>t.parquet/</Name></BlobPrefix>"
            listing = f"<EnumerationResults><Blobs>{items}</Blobs></EnumerationResults>"
            return handler.reply(200, listing.encode())
        if handler.seen.path == "/b/t.parquet":
            return handler.reply(416) if handler.headers["Range"] else handler.reply(200, b"", mark)

    web.always = answer
    options = {"account_name": "lab", "account_host": web.url, "anon": True}
    for url in ["az://b/t.parquet", "simplecache::az://b/t.parquet"]:
        assert sb.open(url, storage_options=options).read().n.tolist() == ROWS
    with pytest.raises(FileNotFoundError, match="no file matches"):
        sb.open("az://b/t*", "csv", storage_options=options)


@pytest.mark.parametrize("layer", ["", "simplecache::"])
def test_gcs_serves_gzip_encoded_objects_decompressed(web, layer):
    texts = ["n\n" + "".join(f"{n}\n" for n in range(start, start + 500)) for start in (0, 500)]
    Path("www/b/0.csv").write_text(texts[0])
    packed = Path("www/b/1.csv")
    packed.write_bytes(gzip.compress(texts[1].encode()))
    web.length = False
    transcoded = status(200, texts[1].encode(), ETag=f"W/{tag(packed)}")
    web.always = lambda handler: handler.seen.path == "/b/1.csv" and transcoded(handler)
    options = {"token": "anon", "endpoint_url": web.url}
    source = sb.open(f"{layer}gs://b/*.csv", storage_options=options)
    assert source.read().n.tolist() == list(range(1000))
    assert sorted(r.path for r in web.log if not r.query) == ["/b/0.csv", "/b/1.csv"]


def test_an_expired_token_is_not_taken_for_a_wrong_region(web):
    body = b"<Error><Code>ExpiredToken</Code></Error>"
    web.always = status(400, body, x_amz_bucket_region="eu-west-3")
    with pytest.raises(PermissionError, match=r"ExpiredToken.*renew"):
        read("s3://b/a.npy", **web.s3)
    assert not any("eu-west-3" in request.headers["Authorization"] for request in web.log)


def test_a_version_of_an_object_on_s3(s3):
    bucket = s3.upload("www/b")
    s3.client.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    versions = []
    for number in range(2):
        np.save("a.npy", np.full(50_000, number))
        put = s3.client.put_object(Bucket=bucket, Key="a.npy", Body=Path("a.npy").read_bytes())
        versions.append(put["VersionId"])
    for layer in ["", "simplecache::"]:
        for number, version in enumerate(versions):
            url = f"{layer}s3://{bucket}/a.npy?versionId={version}"
            source = sb.open(url, storage_options=s3.options | {"version_aware": True})
            assert (source.to_dask().compute() == number).all()


def test_a_version_on_the_other_stores_and_beside_a_catalog(web):
    assert read("gs://b/a.npy?generation=17", token="anon", endpoint_url=web.url) == ROWS
    azure = {"account_name": "lab", "account_host": web.url, "anon": True}
    assert read("az://b/a.npy?versionid=2020-01-01T00:00:00Z", **azure) == ROWS
    Path("www/b/c.yaml").write_text("sources: {a: {driver: numpy, args: {path: a.npy}}}")
    catalog = sb.open_catalog("s3://b/c.yaml?versionId=v1", storage_options=web.s3)
    assert catalog.a.read().tolist() == ROWS
    assert [request.query for request in web.log] == [
        {"generation": "17"},
        {"versionid": "2020-01-01T00:00:00Z"},
        {"versionId": "v1"},
        {},
    ]


def test_additional_arguments_for_s3_reach_the_signed_request(web):
    key = "k" * 32
    encoded = base64.b64encode(key.encode()).decode()
    expected = {
        "x-amz-server-side-encryption-customer-key": encoded,
        "x-amz-server-side-encryption-customer-key-md5": base64.b64encode(
            hashlib.md5(key.encode()).digest()
        ).decode(),
        "x-amz-expected-bucket-owner": "123",
        "x-amz-request-payer": "requester",
    }
    tuning = {"tcp_keepalive": True, "user_agent_extra": "lab/1"}
    others = {"ExpectedBucketOwner": "123", "RequestPayer": "requester", "ACL": "private"}
    for given in [key, encoded]:
        arguments = others | {"SSECustomerAlgorithm": "AES256", "SSECustomerKey": given}
        options = web.s3 | {"s3_additional_kwargs": arguments, "config_kwargs": tuning}
        source = sb.open("s3://b/a.npy", storage_options=options)
        assert source.read().tolist() == ROWS
        assert given not in json.dumps(source.describe())
        headers = web.log[-1].headers
        assert {name: headers[name] for name in expected} == expected
        assert all(name in headers["Authorization"] for name in expected)
    for name, value in [("SSECustomerKey", "short"), ("VersionId", "1")]:
        with pytest.raises(ValueError, match=name):
            read("s3://b/a.npy", **web.s3, s3_additional_kwargs={name: value})
    with pytest.raises(ValueError, match="binary key in base64"):
        read("s3://b/a.npy", **web.s3, s3_additional_kwargs={"SSECustomerKey": b"\xfe" * 32})


def test_a_proxy_in_the_options_carries_the_requests(web, monkeypatch):
    with Web("www") as proxy:
        host = proxy.url.removeprefix("http://")
        options = web.s3 | {"config_kwargs": {"proxies": {"http": f"me:hidden@{host}"}}}
        source = sb.open("s3://b/a.npy", storage_options=options)
        assert source.read().tolist() == read(f"{web.url}/b/a.npy", proxy=proxy.url) == ROWS
        assert "hidden" not in json.dumps(source.describe())
        assert proxy.log[0].headers["Proxy-Authorization"] == "Basic bWU6aGlkZGVu"
        assert (len(proxy.log), web.log) == (2, [])

        # A proxy sees credentials and can forge data, so a remote catalog may not choose one.
        monkeypatch.setenv("AWS_ENDPOINT_URL", web.url)
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "key")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "secret")
        for path in ["s3://b/a.npy", f"{web.url}/b/a.npy"]:
            args = {"path": path, "storage_options": {"proxy": proxy.url}}
            entries = {"a": {"driver": "numpy", "args": args}}
            Path("www/c.yaml").write_text(yaml.dump({"sources": entries}))
            with pytest.raises(PermissionError, match="cannot choose a proxy"):
                sb.open_catalog(f"{web.url}/c.yaml").a.read()
        assert len(proxy.log) == 2
        assert sb.open_catalog(f"{web.url}/c.yaml", trust=True).a.read().tolist() == ROWS
        assert len(proxy.log) == 3

        # The user's own proxy is inherited.
        Path("www/c.yaml").write_text("sources: {a: {driver: numpy, args: {path: b/a.npy}}}")
        catalog = sb.open_catalog(f"{web.url}/c.yaml", storage_options={"proxy": proxy.url})
        assert catalog.a.read().tolist() == ROWS
        assert proxy.log[-1].path == "/b/a.npy" and len(proxy.log) == 5


@pytest.mark.parametrize("variable", [None, "TOKEN", "TOKEN_FILE"])
def test_a_containers_credentials_are_fetched_and_renewed(web, monkeypatch, variable):
    Path("token").write_text("pass\n")
    if variable:
        value = "token" if variable == "TOKEN_FILE" else "pass"
        monkeypatch.setenv(f"AWS_CONTAINER_AUTHORIZATION_{variable}", value)
    with Web("service") as service:
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{service.url}/keys")
        service.always = status(401)
        with pytest.raises(PermissionError, match=r"container's service.*401"):
            read("s3://b/a.npy", endpoint_url=web.url)
        keys = {"SecretAccessKey": "s", "Token": "t"}
        service.script = [
            as_reply(AccessKeyId="brief", Expiration="2000-01-01T00:00:00Z", **keys),
            as_reply(AccessKeyId="lasting", Expiration="2200-01-01T00:00:00Z", **keys),
        ]
        for key in ["brief", "lasting", "lasting"]:
            assert read("s3://b/a.npy", endpoint_url=web.url) == ROWS
            assert f"Credential={key}/" in web.log[-1].headers["Authorization"]
        assert {r.headers["Authorization"] for r in service.log} == {variable and "pass"}


def test_a_containers_token_passes_no_proxy(web, monkeypatch):
    keys = {"AccessKeyId": "k", "SecretAccessKey": "s", "Expiration": "2200-01-01T00:00:00Z"}
    with Web("service") as service, Web("www") as proxy:
        service.always = as_reply(**keys)
        monkeypatch.setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", f"{service.url}/keys")
        monkeypatch.setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN", "pass")
        for name in ["NO_PROXY", "no_proxy"]:
            monkeypatch.delenv(name)
        for name in ["HTTP_PROXY", "http_proxy"]:
            monkeypatch.setenv(name, proxy.url)
        endpoint = f"endpoint_url={web.url}"
        assert as_json("head", "s3://b/a.npy", "--storage-option", endpoint) == ROWS
        assert {request.path for request in proxy.log} == {"/b/a.npy"}
        assert len(service.log) == 1


def test_googles_credentials_of_another_kind_read_public_data_and_are_named(web, monkeypatch):
    Path("default.json").write_text(json.dumps({"type": "external_account"}))
    monkeypatch.setenv("GOOGLE_APPLICATION_CREDENTIALS", "default.json")
    assert read("gs://b/a.npy", endpoint_url=web.url) == ROWS
    assert "Authorization" not in web.log[-1].headers
    web.always = status(403)
    with pytest.raises(PermissionError, match="`external_account` are not supported"):
        read("gs://b/a.npy", endpoint_url=web.url)


@pytest.mark.parametrize("is_file", [False, True])
def test_googles_refresh_token_is_exchanged(web, is_file):
    secrets = {"refresh_token": "1//r&t", "client_id": "id", "client_secret": "s"}
    token = secrets | {"token_uri": f"{web.url}/token"}
    if is_file:
        Path("user.json").write_text(json.dumps(token | {"type": "authorized_user"}))
        token = "user.json"
    web.script = [as_reply(access_token="ya29.new", expires_in=3600)]
    for _ in range(2):
        assert read("gs://b/a.npy", endpoint_url=web.url, token=token) == ROWS
    exchange, *reads = web.log
    assert dict(parse_qsl(exchange.body.decode())) == secrets | {"grant_type": "refresh_token"}
    assert [request.headers["Authorization"] for request in reads] == ["Bearer ya29.new"] * 2


@pytest.fixture(params=["workload", "az login"])
def azure_identity(request, monkeypatch):
    """Gives the machine an identity whose token is `mine`."""
    if request.param == "az login":
        reply = {
            "accessToken": "mine",
            "expiresOn": "2200-01-01 00:00:00.000000",
            "tokenType": "Bearer",
        }
        Path("az").write_text(f"#!/bin/sh\necho '{json.dumps(reply)}'\n")
        Path("az").chmod(0o755)
        monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
        yield
        return
    Path("federated").write_text("assertion")
    with Web("authority") as authority:
        authority.always = as_reply(access_token="mine", expires_in=3600)
        monkeypatch.setenv("AZURE_AUTHORITY_HOST", f"{authority.url}/")
        monkeypatch.setenv("AZURE_FEDERATED_TOKEN_FILE", "federated")
        monkeypatch.setenv("AZURE_TENANT_ID", "tenant")
        monkeypatch.setenv("AZURE_CLIENT_ID", "client")
        yield


@pytest.mark.usefixtures("azure_identity")
def test_azure_turns_to_the_machines_identity_when_data_is_not_public(web, monkeypatch):
    options = {"account_name": "lab", "account_host": web.url}

    def sent_for(**more):
        web.log.clear()
        assert read("az://b/a.npy", **options, **more) == ROWS
        return [request.headers["Authorization"] for request in web.log]

    assert sent_for() == [None]
    assert sent_for(anon=False) == ["Bearer mine"]
    hidden = status(404, x_ms_error_code="ResourceNotFound")
    web.always = lambda handler: not handler.headers["Authorization"] and hidden(handler)
    assert sent_for() == [None, "Bearer mine"]
    assert sent_for() == ["Bearer mine"]

    # Neither a user who asked to be anonymous nor a remote catalog gets the identity.
    web.always = lambda handler: handler.seen.path != "/c.yaml" and handler.reply(401)
    web.log.clear()
    args = {"path": "az://b/a.npy", "storage_options": options}
    Path("www/c.yaml").write_text(yaml.dump({"sources": {"a": {"driver": "numpy", "args": args}}}))
    with pytest.raises(PermissionError):
        sb.open_catalog(f"{web.url}/c.yaml").a.read()
    monkeypatch.setenv("AZURE_STORAGE_ANON", "true")
    with pytest.raises(PermissionError):
        read("az://b/a.npy", **options)
    assert not any("Authorization" in request.headers for request in web.log)
    monkeypatch.setenv("AZURE_STORAGE_ANON", "false")
    web.always = None
    assert sent_for() == ["Bearer mine"]


@pytest.mark.parametrize("anon", [None, False])
def test_many_private_files_on_azure_run_az_once(web, monkeypatch, anon):
    reply = {"accessToken": "t", "expiresOn": "2200-01-01 00:00:00.000000", "tokenType": "Bearer"}
    Path("az").write_text(f"#!/bin/sh\necho run >> runs\nsleep 0.2\necho '{json.dumps(reply)}'\n")
    Path("az").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    for index in range(12):
        np.save(f"www/b/{index}.npy", ROWS)
    web.always = lambda handler: not handler.headers["Authorization"] and handler.reply(401)
    urls = [f"az://b/{index}.npy" for index in range(12)]
    options = {"account_name": "lab", "account_host": web.url, "anon": anon}
    assert sb.open(urls, "numpy", storage_options=options).read().tolist() == [ROWS] * 12
    assert Path("runs").read_text() == "run\n"
