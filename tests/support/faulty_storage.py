"""Storage whose calls fail on demand: beneath ctrprep, at the os module or in a proxy before an S3 server."""

import builtins
import errno
import http.client
import io
import os
import re
import shutil
import threading
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pyarrow as pa

from tests.support.loopback import http_server

DENIED = "denied"  # the call fails, and so does each repeat of it
UNAVAILABLE = "unavailable"  # it fails once
TIMED_OUT = "timed out"  # it takes effect, and its answer is lost
OUTAGE = "outage"  # it and all later calls fail, which leaves what a killed process would
KINDS = (DENIED, UNAVAILABLE, TIMED_OUT)

_RANDOM_NAME = re.compile(r"[0-9a-f]{32}|(?<=[0-9a-f]{20}-)[0-9a-f]{8}|\b\d{20}\b")


@dataclass(frozen=True)
class Call:
    operation: str
    path: str
    repeat: int


class Faults:
    def __init__(self, root):
        self.root = root
        self._decide = None
        self._lock = threading.Lock()

    @contextmanager
    def failing(self, decide):
        """`decide` gives a call's kind of failure, or None. Yields the calls, as they are made."""
        self._decide, self._seen, self._calls = decide, Counter(), []
        self.failures = 0
        try:
            yield self._calls
        finally:
            self._decide = None

    def failing_at(self, target, kind):
        def decide(call):
            is_repeat = (call.operation, call.path) == (target.operation, target.path)
            goes_on = self.failures and (kind == OUTAGE or (kind == DENIED and is_repeat))
            return kind if call == target or goes_on else None

        return self.failing(decide)

    def failure_of(self, operation, path):
        with self._lock:
            if self._decide is None:
                return None
            place = operation, _RANDOM_NAME.sub("*", path.removeprefix(self.root))
            self._calls.append(Call(*place, self._seen[place]))
            self._seen[place] += 1
            kind = self._decide(self._calls[-1])
            self.failures += kind is not None
            return kind


class DiskFaults(Faults):
    deletes = ("unlink", "rmdir")
    changes = ("replace", "link", *deletes)

    def __init__(self, root, monkeypatch):
        super().__init__(root)
        for name in ("stat", "scandir", "listdir", "mkdir", "unlink", "rmdir", "open", "fsync"):
            monkeypatch.setattr(os, name, self._faulty(name, getattr(os, name)))
        for name in ("replace", "link"):
            monkeypatch.setattr(os, name, self._faulty(name, getattr(os, name), path_at=1))
        monkeypatch.setattr(pa, "OSFile", self._faulty("open", pa.OSFile))
        opener = self._faulty("open", self._with_faulty_reads(io.open))
        monkeypatch.setattr(io, "open", opener)
        monkeypatch.setattr(builtins, "open", opener)

    def files(self, folder):
        paths = (path for path in Path(folder).rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}

    def write(self, folder, files):
        for name, content in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_bytes(content)

    def reset(self, folder, files):
        shutil.rmtree(folder)
        self.write(folder, files)

    def _faulty(self, operation, function, path_at=0):
        def call(*arguments, **options):
            path = _path_of(arguments[path_at], options.get("dir_fd")) if self._decide and arguments else ""
            kind = path.startswith(f"{self.root}/") and self.failure_of(operation, path)
            if not kind:
                return function(*arguments, **options)
            if kind == TIMED_OUT and operation in ("mkdir", *self.changes):
                function(*arguments, **options)
            code = {DENIED: errno.EACCES, TIMED_OUT: errno.ETIMEDOUT}.get(kind, errno.EIO)
            raise OSError(code, os.strerror(code), path)

        return call

    def _with_faulty_reads(self, real_open):
        faulty = self._faulty

        class File(io.FileIO):
            def read(self, *size):
                return faulty("read", lambda _: io.FileIO.read(self, *size))(self.name)

            def readinto(self, buffer):
                return faulty("read", lambda _: io.FileIO.readinto(self, buffer))(self.name)

        def open_file(path, mode="r", buffering=-1, *arguments, **options):
            if (mode, buffering) == ("rb", 0) and str(path).startswith(self.root):
                return File(path)
            return real_open(path, mode, buffering, *arguments, **options)

        return open_file


def _path_of(file, folder_descriptor):
    if isinstance(file, int):
        return str(Path(f"/proc/self/fd/{file}").readlink())
    name = os.fsdecode(file)
    return name if folder_descriptor is None else f"{_path_of(folder_descriptor, None)}/{name}"


class S3Faults(Faults):
    deletes = ("DELETE",)
    changes = ("PUT", *deletes)

    def __init__(self, root, endpoint):
        from s3fs import S3FileSystem

        super().__init__(root)
        self._by_etag = {}
        self.address = urlsplit(endpoint).netloc
        self.direct = S3FileSystem(
            endpoint_url=endpoint, key="dummy", secret="dummy", use_listings_cache=False
        )

    @contextmanager
    def serving(self, monkeypatch):
        """Sends ctrprep's S3 calls through the proxy, without the drivers' own retries."""
        system = type(self.direct)
        with http_server(_Proxy) as server:
            server.faults = self
            monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
            monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
            monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
            monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
            monkeypatch.setattr(system, "retries", 1)
            system.clear_instance_cache()
            try:
                yield
            finally:
                system.clear_instance_cache()

    def files(self, folder):
        start = f"{folder.removeprefix('s3://')}/"
        etags = {path: info["ETag"] for path, info in self.direct.find(folder, detail=True).items()}
        if unknown := [path for path, etag in etags.items() if etag not in self._by_etag]:
            self._by_etag |= {etags[path]: content for path, content in self.direct.cat(unknown).items()}
        return {path.removeprefix(start): self._by_etag[etag] for path, etag in etags.items()}

    def reset(self, folder, files):
        found = self.files(folder)
        if extra := [f"{folder}/{name}" for name in found.keys() - files.keys()]:
            self.direct.rm(extra)
        self.write(folder, {name: content for name, content in files.items() if found.get(name) != content})

    def write(self, folder, files):
        if files:
            self.direct.pipe({f"{folder}/{name}": content for name, content in files.items()})


class _Proxy(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.upstream = http.client.HTTPConnection(self.server.faults.address)

    def finish(self):
        self.upstream.close()
        super().finish()

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        keys = re.findall(r"<Key>(.*?)</Key>", body.decode()) if self.path.endswith("?delete") else []
        operation, path = ("DELETE", f"/{keys[0]}") if keys else (self.command, unquote(self.path))
        kind = self.server.faults.failure_of(operation, path)
        if kind in (None, TIMED_OUT):
            headers = {name: value for name, value in self.headers.items() if name != "Expect"}
            self.upstream.request(self.command, self.path, body, headers)
            response = self.upstream.getresponse()
            content = response.read()
            if kind is None:
                return self.answer(response.status, content, response.getheaders())
        if kind == DENIED and keys:  # S3 answers a bulk delete with 200, and an error for each key
            errors = "".join(f"<Error><Key>{key}</Key><Code>AccessDenied</Code></Error>" for key in keys)
            return self.answer(200, f"<DeleteResult>{errors}</DeleteResult>".encode())
        answers = {DENIED: (403, "AccessDenied"), TIMED_OUT: (504, "GatewayTimeout")}
        status, code = answers.get(kind, (503, "ServiceUnavailable"))
        return self.answer(status, f"<Error><Code>{code}</Code><Message>{kind}</Message></Error>".encode())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay

    def answer(self, status, content, headers=()):
        kept = {name.title(): value for name, value in headers if name.title() != "Transfer-Encoding"}
        self.send_response_only(status)
        for name, value in ({"Content-Length": len(content)} | kept).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)
