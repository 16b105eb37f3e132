"""Serves a folder on 127.0.0.1 with a delay on each request, as a web server and as S3.

It is asynchronous and does little, so that it is not what a benchmark measures.
"""

import asyncio
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

DELAY = 0.03
DATE = "Wed, 01 Jan 2020 00:00:00 GMT"


class Server:
    def __init__(self, folder: Path, pattern: str) -> None:
        paths = sorted(path for path in folder.rglob(pattern) if path.is_file())
        self.files = {f"/{path.relative_to(folder)}": path.read_bytes() for path in paths}
        self.sent = 0

    def listing(self, bucket: str, query: dict[str, str]) -> bytes:
        start = f"{bucket.rstrip('/')}/"
        rows = (
            f"<Contents><Key>{name[len(start) :]}</Key><Size>{len(content)}</Size>"
            '<ETag>"1"</ETag><LastModified>2020-01-01T00:00:00.000Z</LastModified></Contents>'
            for name, content in self.files.items()
            if name.startswith(start + query.get("prefix", ""))
        )
        return f"<ListBucketResult>{''.join(rows)}</ListBucketResult>".encode()

    def answer(self, target: str, head: str) -> tuple[str, bytes | memoryview]:
        url = urlsplit(target)
        content = self.files.get(unquote(url.path))
        if url.path == "/sent":
            return "200 OK", str(self.sent).encode()
        if "list-type" in url.query:
            return "200 OK", self.listing(url.path, dict(parse_qsl(url.query)))
        if content is None:
            return "404 Not Found", b""
        if not (asked := re.search(r"(?i)\nrange: bytes=(\d*)-(\d*)", head)):
            return "200 OK", content
        first = int(asked[1]) if asked[1] else max(len(content) - int(asked[2]), 0)
        last = min(int((asked[1] and asked[2]) or len(content)), len(content) - 1)
        place = f"Content-Range: bytes {first}-{last}/{len(content)}"
        return f"206 Partial Content\r\n{place}", memoryview(content)[first : last + 1]

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while head := (await reader.readuntil(b"\r\n\r\n")).decode():
                await asyncio.sleep(DELAY)
                method, target, _ = head.split(" ", 2)
                status, body = self.answer(target, head)
                facts = f'Content-Length: {len(body)}\r\nETag: "1"\r\nLast-Modified: {DATE}'
                writer.write(f"HTTP/1.1 {status}\r\n{facts}\r\n\r\n".encode())
                if method == "GET":
                    self.sent += len(body) * (target != "/sent")
                    writer.write(body)
                await writer.drain()
        writer.close()

    async def run(self) -> None:
        server = await asyncio.start_server(self.serve, "127.0.0.1", 0, backlog=1024)
        print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
        await server.serve_forever()


@contextmanager
def serving(folder: Path, pattern: str = "*") -> Iterator[str]:
    """Serves the files that match `pattern` from memory, in another process, and gives the URL."""
    command = [sys.executable, __file__, str(folder), pattern]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout
        try:
            yield process.stdout.readline().decode().strip()
        finally:
            process.kill()


if __name__ == "__main__":
    asyncio.run(Server(Path(sys.argv[1]), sys.argv[2]).run())
