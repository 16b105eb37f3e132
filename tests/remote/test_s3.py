"""S3 and GCS: a real S3 server for the protocol, and the scripted one to see the requests."""

import json
import pickle
import resource
import shutil
from pathlib import Path
from urllib.request import Request, urlopen

import fsspec
import numpy as np
import pandas as pd
import pytest

import sourcebook as sb
from servers import status, together
from support import DEMO, as_json, assert_same, conforms, fails, output, python, read_array, values


def options(**given):
    return [
        part for name, value in given.items() for part in ("--storage-option", f"{name}={value}")
    ]


def save(*names, shape=(4,)):
    arrays = values("i4", (len(names), *shape))
    for name, array in zip(names, arrays, strict=True):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        np.save(name, array)
    return arrays


def test_every_driver_conforms(s3, demo_files, tmp_path):
    demo_files(tmp_path)
    bucket = s3.upload()
    names = ["scans/*.npy", "shapes", "weather.h5", "packed.npz", "t.csv", "t.csv.gz", "t.parquet"]
    for name in names:
        conforms(f"s3://{bucket}/{name}", storage_options=s3.options)
        remote = sb.open(f"s3://{bucket}/{name}", storage_options=s3.options)
        assert pickle.loads(pickle.dumps(remote)).discover() == sb.open(name).discover()
        assert np.array_equal(remote.read(), sb.open(name).read())


def test_the_demo_catalog_works_from_a_bucket(s3):
    url = f"s3://{s3.upload(DEMO.parent)}/demo.yaml"
    for entry in ["scans", "weather", "shapes"]:
        assert as_json("head", url, entry, *options(**s3.options)) == as_json("head", DEMO, entry)
    catalog = pickle.loads(pickle.dumps(sb.open_catalog(url, storage_options=s3.options)))
    assert_same(catalog.scans(year=2025).read(), sb.open_catalog(DEMO).scans(year=2025).read())
    assert all(outcome["ok"] for outcome in catalog.check())


def test_a_prefix_is_a_catalog_and_can_be_surveyed(s3):
    arrays = save("d/x1.npy", "d/x2.npy")
    url = f"s3://{s3.upload()}/d"
    assert_same(sb.open_catalog(url, storage_options=s3.options).x.read(), arrays)
    printed = output("init", url, *options(**s3.options))
    assert f"{url}/x*.npy" in printed and "test-secret" not in printed


def test_odd_keys_and_folder_markers(s3):
    names = ["d/a b+c.npy", "d/a#1%20.npy", "d/e/é=~[1].npy", "d/q?.npy"]
    arrays = save(*names, "d/.hidden.npy")[:4]
    bucket = s3.upload()
    for marker in ["d/", "d/e/", "d/empty/", "d/q?.npy/"]:
        s3.client.put_object(Bucket=bucket, Key=marker)
    for name, array in zip(names, arrays, strict=True):
        assert_same(sb.open(f"s3://{bucket}/{name}", storage_options=s3.options).read(), array)
    for pattern in ["d/**", "**/*.npy"]:
        assert_same(sb.open(f"s3://{bucket}/{pattern}", storage_options=s3.options).read(), arrays)


def test_a_presigned_url(s3):
    (array,) = save("a.npy", shape=(100_000,))
    place = {"Bucket": s3.upload(), "Key": "a.npy"}
    assert_same(sb.open(s3.client.generate_presigned_url("get_object", place)).read(), array)


def test_path_patterns_and_hive_folders(s3):
    for day, number in [("mon", 1), ("tue", 2)]:
        Path(day).mkdir()
        Path(f"{day}/t.csv").write_text(f"n\n{number}\n")
    pd.DataFrame({"n": [1, 2], "day": ["mon", "tue"]}).to_parquet("hive", partition_cols=["day"])
    bucket = s3.upload()
    for path, driver in [("{day}/t.csv", "csv"), ("hive", None)]:
        frame = sb.open(f"s3://{bucket}/{path}", driver, storage_options=s3.options).read()
        assert frame.to_dict("list") == {"n": [1, 2], "day": ["mon", "tue"]}


def test_signatures_are_valid_and_a_wrong_key_is_denied(s3):
    arrays = save("a1.npy", "a2.npy")
    bucket = s3.upload()
    iam = s3.service("iam")
    iam.create_user(UserName="reader")
    rule = {"Effect": "Allow", "Action": "s3:*", "Resource": "*"}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [rule]})
    iam.put_user_policy(UserName="reader", PolicyName="all", PolicyDocument=policy)
    key = iam.create_access_key(UserName="reader")["AccessKey"]
    given = s3.options | {"key": key["AccessKeyId"], "secret": key["SecretAccessKey"]}

    def check_after(count):
        headers = {"Content-Type": "text/plain"}
        urlopen(Request(f"{s3.url}/moto-api/reset-auth", count, headers)).close()

    check_after(b"0")
    try:
        assert_same(sb.open(f"s3://{bucket}/a*.npy", storage_options=given).read(), arrays)
        with pytest.raises(PermissionError, match=f"{bucket}/a1.npy: access denied.*Signature"):
            sb.open(f"s3://{bucket}/a1.npy", storage_options=given | {"secret": "wrong"})
    finally:
        check_after(b"inf")


def test_what_is_missing_says_so(s3):
    save("a.npy")
    bucket = s3.upload()
    for path, message in [
        (f"{bucket}/b.npy", "not found"),
        (f"{bucket}/*.h5", "no file matches"),
        ("no-bucket/a.npy", "NoSuchBucket"),
        ("no-bucket/*.npy", "NoSuchBucket"),
    ]:
        fails("head", f"s3://{path}", *options(**s3.options), saying=[f"s3://{path}", message])


def test_a_child_forked_after_the_parent_has_read(s3):
    save("a.npy", "b.npy", shape=(200_000,))
    code = """
        import json, multiprocessing, sys, numpy as np, sourcebook as sb
        def remote(name):
            return sb.open(f"{sys.argv[1]}/{name}", storage_options=json.loads(sys.argv[2]))
        used = remote("a.npy")
        def agrees(_):
            found = [used.read(), remote("b.npy").read()]
            return np.array_equal(found, [np.load("a.npy"), np.load("b.npy")])
        assert agrees(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(pool.map(agrees, range(4)), agrees(0))
    """
    printed = python(code, f"s3://{s3.upload()}", json.dumps(s3.options))
    assert printed == "[True, True, True, True] True\n"


def test_dask_tasks_are_pinned_to_versions(s3):
    arrays = save("a1.npy", "a2.npy")
    bucket = s3.upload()
    lazy = sb.open(f"s3://{bucket}/*.npy", storage_options=s3.options).to_dask()
    s3.client.put_object(Bucket=bucket, Key="a0.npy", Body=Path("a1.npy").read_bytes())
    assert_same(lazy.compute(), arrays)
    s3.client.put_object(Bucket=bucket, Key="a2.npy", Body=Path("a1.npy").read_bytes())
    with pytest.raises(sb.ChangedError, match=r"a2.npy"):
        lazy.compute()


def test_a_glob_lists_its_prefix_across_pages_and_each_file_costs_one_request(web):
    arrays = save(*(f"www/b/run/part-{index:02}.npy" for index in range(70)))
    save("www/b/run/other.npy", "www/b/far/part-0.npy")
    # Three pages, and the first file, by which the driver is recognised.
    web.page_size = 30
    web.script = [None] * 4 + together(48)
    assert_same(sb.open("s3://b/run/part-*.npy", storage_options=web.s3).read(), arrays)
    assert [r.query["prefix"] for r in web.log if r.query] == ["run/part-"] * 3
    assert len(web.log) == 3 + 70


def test_a_wildcard_in_a_folder_lists_level_by_level(web):
    arrays = save("www/b/day1/x.npy", "www/b/day2/x.npy")
    save("www/b/day1/x.npy.d/deep.npy", "www/b/night/x.npy")
    assert_same(sb.open("s3://b/day*/x.npy", storage_options=web.s3).read(), arrays)
    listed = {request.query["prefix"] for request in web.log if request.query.get("delimiter")}
    assert listed == {"day", "day1/x.npy", "day2/x.npy"}


def test_a_listing_is_retried_and_pins_its_versions(web):
    save("www/b/a1.npy", "www/b/a2.npy")
    web.script = [status(503), None, lambda handler: np.save("www/b/a1.npy", np.zeros(4, "i4"))]
    fails("head", "s3://b/*.npy", *options(**web.s3), saying=["a1.npy", "has changed"])


def signer(web):
    """The access key and the region of the last request."""
    scope = web.log[-1].headers["Authorization"].split("Credential=")[1].split("/")
    return scope[0], scope[2]


def test_options_as_fsspec_users_write_them(web):
    (array,) = save("www/b/a.npy")
    keys = {"aws_access_key_id": "k", "aws_secret_access_key": "s", "region_name": "eu-west-1"}
    nested = {"client_kwargs": keys | {"endpoint_url": web.url + "/"}, "default_block_size": 9}
    unused = {"simplecache": {"anything": 1}, "gcs": {"token": "anon"}}
    for given in [nested, {"s3": nested, **unused}]:
        assert_same(sb.open("s3://b/a.npy", storage_options=given).read(), array)
        assert signer(web) == ("k", "eu-west-1")
    read_array("s3://b/a.npy", *options(**web.s3, token="session", requester_pays=True))
    assert web.log[-1].headers["x-amz-security-token"] == "session"
    assert web.log[-1].headers["x-amz-request-payer"] == "requester"
    read_array("s3://b/a.npy", *options(**{"anon": True, "client_kwargs.endpoint_url": web.url}))
    assert "Authorization" not in web.log[-1].headers
    assert_same(sb.open("www/b/a.npy", storage_options={"anon": True, **unused}).read(), array)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"annon": True}, "unknown storage option 'annon'; did you mean 'anon'?"),
        ({"client_kwargs": {"endpoint": "x"}}, "unknown storage option 'endpoint'"),
        ({"s3": {"sas_token": "x"}}, "unknown storage option 'sas_token'"),
        ({"anon": "perhaps"}, "'anon' must be true or false"),
        ({"secret": None}, "both"),
        ({"key": "a\nb"}, "odd character"),
        ({"region_name": "a.b/"}, "'region_name' must be"),
        ({"endpoint_url": "host:9000"}, "'endpoint_url' must be"),
        ({"key": None, "secret": None, "profile": "lab"}, "no AWS profile 'lab'"),
    ],
)
def test_a_wrong_option_is_reported(web, given, message):
    with pytest.raises(ValueError, match=r"storage option|profile|key") as error:
        sb.open("s3://b/a.npy", storage_options=web.s3 | given)
    assert message in str(error.value)
    assert not web.log


def test_the_environment_and_profiles(web, monkeypatch):
    save("www/b/a.npy")
    Path("config").write_text(
        f"[default]\nendpoint_url = {web.url}\n"
        f"[profile lab]\nregion = eu-north-1\ns3 =\n  endpoint_url = {web.url}\n"
        f"[profile sso]\nsso_session = x\nendpoint_url = {web.url}\n"
    )
    keys = "[{0}]\naws_access_key_id = {0}-key\naws_secret_access_key = s\n"
    Path("credentials").write_text(keys.format("default") + keys.format("lab"))
    monkeypatch.setenv("AWS_CONFIG_FILE", "config")
    monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", "credentials")

    def signs(*flags):
        read_array("s3://b/a.npy", *flags)
        return signer(web)

    assert signs() == ("default-key", "us-east-1")
    monkeypatch.setenv("AWS_PROFILE", "lab")
    assert signs() == ("lab-key", "eu-north-1")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "env-key")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "s")
    monkeypatch.setenv("AWS_REGION", "eu-west-2")
    assert signs() == ("env-key", "eu-west-2")
    assert signs(*options(profile="default")) == ("default-key", "eu-west-2")
    fails("head", "s3://b/a.npy", *options(profile="sso"), saying="export-credentials")


def test_without_credentials_nothing_is_asked_and_the_ways_are_named(web, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", web.url)
    monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", web.url)
    fails("head", "s3://b/a.npy", saying=["s3://b/a.npy", "AWS_ACCESS_KEY_ID", "`anon`"])
    assert not web.log


def test_a_bucket_is_followed_to_its_region_unless_one_was_named(web):
    (array,) = save("www/b/a.npy")
    moved = status(301, b"<Error><Code>PermanentRedirect</Code>", x_amz_bucket_region="eu-west-3")
    web.always = lambda handler: signer(web)[1] != "eu-west-3" and moved(handler)
    assert_same(read_array("s3://b/*.npy", *options(**web.s3))[0], array)
    assert len(web.log) == 3
    named = options(**web.s3, region_name="us-east-2")
    fails("head", "s3://b/a.npy", *named, saying=["s3://b/a.npy", "wrong region", "eu-west-3"])


@pytest.mark.parametrize("scheme", ["gs", "gcs"])
def test_gcs_over_its_xml_interface(s3, web, scheme, monkeypatch):
    arrays = save("www/b/d/a1.npy", "www/b/d/a2.npy", shape=(100_000,))
    bucket = s3.upload("www/b", ACL="public-read")
    given = {"token": "anon", "endpoint_url": s3.url, "access": "read_only"}
    assert_same(sb.open(f"{scheme}://{bucket}/d/*.npy", storage_options=given).read(), arrays)

    monkeypatch.setenv("STORAGE_EMULATOR_HOST", web.url.removeprefix("http://"))
    given = {"token": "ya29.abc", "project": "lab", "requester_pays": True}
    assert_same(sb.open(f"{scheme}://b/d/*.npy", storage_options=given).read(), arrays)
    for request in web.log:
        assert request.headers["Authorization"] == "Bearer ya29.abc"
        assert request.headers["x-goog-user-project"] == "lab"
    web.always = status(401)
    fails("head", f"{scheme}://b/d/a1.npy", *options(token="anon"), saying=["denied", "`token`"])


def test_azures_options_reach_the_request(web):
    (array,) = save("www/lab/box/a.npy")
    endpoint = f"{web.url}/lab"
    connection = f"AccountName=lab;AccountKey=a2V5;BlobEndpoint={endpoint};"
    assert_same(read_array("az://box/a.npy", *options(connection_string=connection)), array)
    assert web.log[-1].headers["Authorization"].startswith("SharedKey lab:")
    url = "abfs://box@lab.dfs.core.windows.net/a.npy"
    assert_same(read_array(url, *options(account_host=endpoint, sas_token="?sv=1&sig=s")), array)
    assert web.log[-1].query == {"sv": "1", "sig": "s"}
    assert_same(read_array(url, *options(account_host=endpoint, anon=True)), array)
    assert "Authorization" not in web.log[-1].headers
    fails("head", "az://box/a.npy", *options(anon=True), saying="account_name")


@pytest.mark.parametrize("protocol", ["memory", "file"])
def test_a_file_system_that_is_handed_in(protocol, tmp_path):
    arrays = save("d/a1.npy", "d/e/a2.npy", shape=(100_000,))
    filesystem = fsspec.filesystem(protocol)
    root = str(tmp_path / "root")
    fsspec.filesystem("memory").put("d", f"{root}/d", recursive=True)
    shutil.copytree("d", f"{root}/d")
    sb.register_store(f"lab://{protocol}", filesystem, root)
    assert_same(sb.open(f"lab://{protocol}/d/**/*.npy").to_dask().compute(), arrays)
    assert_same(sb.open(f"lab://{protocol}/d/a*.npy").read(), arrays[:1])
    assert_same(sb.open(f"simplecache::lab://{protocol}/d/a1.npy").read(), arrays[0])
    with pytest.raises(FileNotFoundError, match=f"lab://{protocol}/b.npy"):
        sb.open(f"lab://{protocol}/b.npy")


def test_few_descriptors_are_enough(web):
    arrays = save(*(f"www/b/{index:03}.npy" for index in range(150)))
    web.delay = 0.02
    limits = {resource.RLIMIT_NOFILE: 64}
    for path in ["s3://b/*.npy", "simplecache::s3://b/*.npy"]:
        output("export", path, *options(**web.s3), "--to", "all.npy", limits=limits)
        assert_same(np.load("all.npy"), arrays)


def test_a_key_that_is_no_path_is_left_out_aloud(s3):
    arrays = save("d/a.npy")
    bucket = s3.upload()
    for key in ["d//log.txt", "/lead.npy"]:
        s3.client.put_object(Bucket=bucket, Key=key, Body=b"x")
    for pattern in ["d/*.npy", "**/*.npy"]:
        with pytest.warns(sb.StorageWarning, match="no valid path"):
            source = sb.open(f"s3://{bucket}/{pattern}", storage_options=s3.options)
        assert_same(source.read(), arrays)
