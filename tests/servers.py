"""Servers on 127.0.0.1: a scripted one for HTTP, and real ones for S3 and Azure."""

import gzip
import re
import socket
import ssl
import struct
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: object
    body: bytes
    sent: int = 0
    """The bytes of the reply's body."""


class Web(ThreadingHTTPServer):
    """Serves a folder, and logs each request. It also lists a top folder as S3 lists a bucket.

    `script` holds functions of the handler, one for each coming request. `always` sees every
    request. One that answers by itself returns true.
    """

    daemon_threads = True
    request_queue_size = 512

    def __init__(self, folder, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        self.folder = Path(folder).resolve()
        self.folder.mkdir(exist_ok=True)
        self.url = f"http{'s' * bool(certificate)}://127.0.0.1:{self.server_port}"
        self.delay = 0
        self.page_size = 1000
        self.script = []
        self.always = None
        self.ranges = self.length = self.tags = self.dates = True
        self.gzip = self.stopped = False
        self.log = []
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def sent(self):
        return sum(request.sent for request in self.log)

    @property
    def s3(self):
        """The storage options that reach it as an S3 endpoint."""
        return {"endpoint_url": self.url, "key": "test-key", "secret": "test-secret"}

    def stop(self):
        if not self.stopped:
            self.stopped = True
            self.shutdown()
            self.server_close()

    def __exit__(self, *error):
        self.stop()

    def handle_error(self, request, address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, address)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        server = self.server
        url = urlsplit(self.path)
        if server.stopped:
            return self.reset()
        self.cut_after = self.pause = None
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(url.query))
        self.seen = Request(self.command, unquote(url.path), query, self.headers, body)
        with server.lock:
            server.log.append(self.seen)
            step = server.script.pop(0) if server.script else None
        time.sleep(server.delay)
        if not any(act and act(self) for act in (step, server.always)):
            self.list() if "list-type" in self.seen.query else self.serve()

    do_HEAD = do_POST = do_PUT = do_GET

    def reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close_connection = True
        self.connection.close()
        return True

    def reply(self, status, body=b"", headers=()):
        self.send_response(status)
        for name, value in dict(headers).items():
            self.send_header(name, value)
        is_chunked = not self.server.length
        self.send_header(
            *("Transfer-Encoding", "chunked") if is_chunked else ("Content-Length", len(body))
        )
        self.end_headers()
        if self.command == "HEAD":
            return True
        kept = body[: self.cut_after]
        step = 1 << (10 if self.pause else 18)
        for chunk in (kept[at : at + step] for at in range(0, len(kept), step)):
            self.seen.sent += len(chunk)
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk) if is_chunked else chunk)
            if self.pause:
                time.sleep(self.pause)
        self.close_connection |= len(kept) < len(body)
        if is_chunked and len(kept) == len(body):
            self.wfile.write(b"0\r\n\r\n")
        return True

    def serve(self):
        server = self.server
        path = self.server.folder / self.seen.path.lstrip("/")
        if not path.is_file():
            return self.reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
        stat = path.stat()
        headers = {}
        if server.tags:
            headers["ETag"] = tag(path)
        if server.dates:
            headers["Last-Modified"] = formatdate(stat.st_mtime, usegmt=True)
        if server.gzip:
            packed = gzip.compress(path.read_bytes(), 1, mtime=0)
            return self.reply(200, packed, headers | {"Content-Encoding": "gzip"})
        asked = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if not (asked and server.ranges):
            return self.reply(200, path.read_bytes(), headers)
        start = int(asked[1]) if asked[1] else max(stat.st_size - int(asked[2]), 0)
        last = min(int((asked[1] and asked[2]) or stat.st_size), stat.st_size - 1)
        if start > last:
            return self.reply(416, b"", {"Content-Range": f"bytes */{stat.st_size}"})
        with path.open("rb") as file:
            file.seek(start)
            body = file.read(last + 1 - start)
        return self.reply(
            206, body, headers | {"Content-Range": f"bytes {start}-{last}/{stat.st_size}"}
        )

    def list(self):
        query = self.seen.query
        bucket = self.server.folder / self.seen.path.strip("/")
        prefix = query.get("prefix", "")
        found = {}
        for path in bucket.rglob("*"):
            key = str(path.relative_to(bucket))
            if key.startswith(prefix) and path.is_file():
                name, slash, _ = key[len(prefix) :].partition(query.get("delimiter") or "\0")
                found[prefix + name + slash] = None if slash else path
        rest = sorted(key for key in found if key > query.get("continuation-token", ""))
        page = rest[: self.server.page_size]
        parts = []
        for key in page:
            parts.append(
                f"<Contents><Key>{escape(key)}</Key><Size>{found[key].stat().st_size}</Size>"
                f"<ETag>{tag(found[key])}</ETag>"
                "<LastModified>2020-01-01T00:00:00.000Z</LastModified></Contents>"
                if found[key]
                else f"<CommonPrefixes><Prefix>{escape(key)}</Prefix></CommonPrefixes>"
            )
        parts.append(f"<IsTruncated>{str(page != rest).lower()}</IsTruncated>")
        if page != rest:
            parts.append(f"<NextContinuationToken>{escape(page[-1])}</NextContinuationToken>")
        self.reply(200, f"<ListBucketResult>{''.join(parts)}</ListBucketResult>".encode())


def tag(path):
    stat = path.stat()
    return f'"{stat.st_ino:x}-{stat.st_size:x}-{stat.st_mtime_ns:x}"'


def status(code, body=b"", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda handler: handler.reply(code, body, named)


def cut(after):
    return lambda handler: setattr(handler, "cut_after", after)


def trickle(pause):
    return lambda handler: setattr(handler, "pause", pause)


def together(count):
    """A script for `count` requests, which are refused unless all are in flight at once."""
    barrier = threading.Barrier(count, timeout=60)

    def meet(handler):
        with suppress(threading.BrokenBarrierError):
            barrier.wait()
        return barrier.broken and handler.reply(400)

    return [meet] * count


def reset(handler):
    return handler.reset()


@contextmanager
def program(command):
    """Runs a server that picks its own port, and gives the URL that it prints."""
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 120
            while not (
                url := re.search(r"(http://127\.0\.0\.1:[1-9]\d*)[\s/]", Path(log.name).read_text())
            ):
                assert process.poll() is None and time.monotonic() < deadline, Path(
                    log.name
                ).read_text()
                time.sleep(0.05)
            yield url[1]
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            process.wait()


class S3:
    """moto's server, with a client that fills it."""

    def __init__(self, url):
        self.url = url
        self.buckets = 0
        self.options = {"endpoint_url": url, "key": "test-key", "secret": "test-secret"}
        self.client = self.service("s3")

    def service(self, name):
        import boto3

        keys = {"aws_access_key_id": "test-key", "aws_secret_access_key": "test-secret"}
        return boto3.client(name, "us-east-1", endpoint_url=self.url, **keys)

    def upload(self, folder=".", **extra):
        """Puts a folder into a new bucket, and gives the bucket's name."""
        self.buckets += 1
        bucket = f"bucket{self.buckets}"
        self.client.create_bucket(Bucket=bucket)
        for path in filter(Path.is_file, Path(folder).rglob("*")):
            key = str(path.relative_to(folder))
            self.client.put_object(Bucket=bucket, Key=key, Body=path.read_bytes(), **extra)
        return bucket


@contextmanager
def moto():
    with program([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", "0"]) as url:
        yield S3(url)
