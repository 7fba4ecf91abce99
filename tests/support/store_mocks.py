"""Small servers on loopback that speak a store's protocol over one dict of files, and fail on demand."""

import base64
import hashlib
import json
import re
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, quote, unquote, urlsplit
from xml.sax.saxutils import escape, unescape

from tests.support.loopback import http_server

PAGE = 3  # keys in one answer to a listing, so that most listings take several


@contextmanager
def serving(handler):
    """The server's `refuse` gives a request's failing status, or None. `requests` lists those that came."""
    with http_server(handler) as server:
        server.files, server.times, server.requests = {}, {}, []
        server.refuse = lambda request: None
        server.undeletable = set()
        server.address = f"127.0.0.1:{server.server_port}"
        yield server


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with suppress(ConnectionError):  # a client need not read an answer to its end
            super().handle()

    def handle_one(self):
        url = urlsplit(self.path)
        self.name, self.query = unquote(url.path)[1:], dict(parse_qsl(url.query, keep_blank_values=True))
        self.files = self.server.files
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append(f"{self.command} {unquote(self.path)}")
        if status := self.server.refuse(self):
            return self.error(status, "AccessDenied" if status == 403 else "InternalError")
        return self.respond()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_one

    @property
    def login(self):
        return base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()

    def answer(self, status, content=b"", **headers):
        content = content.encode() if isinstance(content, str) else content
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def error(self, status, code):
        self.answer(status, f"<Error><Code>{code}</Code><Message>{code}</Message></Error>")

    def send_file(self, name, **headers):
        content = self.files[name]
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            return self.answer(206, content[int(wanted[1]) : int(wanted[2]) + 1], **headers)
        return self.answer(200, content, **headers)

    def names_in(self, folder):
        """Those of folders end in a slash."""
        below = (name.removeprefix(folder) for name in list(self.files) if name.startswith(folder))
        return sorted({"".join(name.partition("/")[:2]) for name in below})


class Web(_Handler):
    """A web server with index pages."""

    def respond(self):
        if self.name in self.files:
            changed = self.server.times.get(self.name, "Tue, 05 Mar 2024 01:00:00 GMT")
            return self.send_file(self.name, Content_Type="application/octet-stream", Last_Modified=changed)
        if not (names := self.names_in(self.name.rstrip("/") + "/")):
            return self.error(404, "NotFound")
        if not self.name.endswith("/"):
            return self.answer(
                301, Location="".join((quote(f"/{self.name}/"), *self.path.partition("?")[1:]))
            )
        links = "".join(f'<a href="{link}">x</a>' for link in ["../", "?C=N;O=D", *map(quote, names)])
        return self.answer(200, links, Content_Type="text/html")


class Objects(_Handler):
    """What S3 and OSS have in common. Its one bucket is named `bucket`."""

    def respond(self):
        bucket, _, key = self.name.partition("/")
        if bucket != "bucket":
            return self.error(404, "NoSuchBucket")
        if "delete" in self.query:
            return self.delete([*map(unescape, re.findall("<Key>(.*?)</Key>", self.body.decode()))])
        if not key:
            return self.list(self.query.get("prefix", ""))
        if self.command == "PUT":
            source = unquote(self.headers["x-amz-copy-source"] or self.headers["x-oss-copy-source"] or "")
            self.files[key] = self.files[source.partition("bucket/")[2]] if source else self.body
            return self.answer(200, "<CopyObjectResult/>" if source else "", ETag=self.tag(key))
        return self.send_file(key, ETag=self.tag(key)) if key in self.files else self.error(404, "NoSuchKey")

    def tag(self, key):
        return f'"{hashlib.md5(self.files[key]).hexdigest()}"'

    def list(self, prefix):
        is_deep = not self.query.get("delimiter")
        deep = sorted(key for key in list(self.files) if key.startswith(prefix))
        keys = deep if is_deep else [prefix + name for name in self.names_in(prefix)]
        keys = [
            key for key in keys if key > self.query.get("marker", self.query.get("continuation-token", ""))
        ]
        parts = [f"<IsTruncated>{str(len(keys) > PAGE).lower()}</IsTruncated>"]
        for key in keys[:PAGE]:
            if key.endswith("/") and key != prefix and not is_deep:
                parts.append(f"<CommonPrefixes><Prefix>{escape(key)}</Prefix></CommonPrefixes>")
            else:
                parts.append(
                    f"<Contents><Key>{escape(key)}</Key><Size>{len(self.files[key])}</Size>"
                    f"<ETag>{self.tag(key)}</ETag><LastModified>2024-03-05T01:00:00.000Z</LastModified>"
                    "<Type>Normal</Type><StorageClass>Standard</StorageClass></Contents>"
                )
        for name in ("NextMarker", "NextContinuationToken") if len(keys) > PAGE else ():
            parts.append(f"<{name}>{escape(keys[PAGE - 1])}</{name}>")
        self.answer(200, f"<ListBucketResult>{''.join(parts)}</ListBucketResult>")

    def delete(self, keys):
        parts = []
        for key in keys:
            if key in self.server.undeletable:
                parts.append(f"<Error><Key>{escape(key)}</Key><Code>AccessDenied</Code></Error>")
            else:
                self.files.pop(key, None)
                parts.append(f"<Deleted><Key>{escape(key)}</Key></Deleted>")
        self.answer(200, f"<DeleteResult>{''.join(parts)}</DeleteResult>")


class WebHdfs(_Handler):
    """A name node that sends readers on to a data node, which is itself."""

    def respond(self):
        name, operation = self.name.removeprefix("webhdfs/v1/").rstrip("/"), self.query["op"]
        inside = [f"{name}/{each}".rstrip("/") for each in self.names_in(f"{name}/")]
        if name not in self.files and not inside:
            failure = {"exception": "FileNotFoundException", "message": name}
            return self.answer(404, json.dumps({"RemoteException": failure}))
        if operation == "GETFILESTATUS":
            return self.answer(200, json.dumps({"FileStatus": self.status(name, "")}))
        if operation == "LISTSTATUS":
            found = [self.status(path, path.rpartition("/")[2]) for path in inside] or [self.status(name, "")]
            return self.answer(200, json.dumps({"FileStatuses": {"FileStatus": found}}))
        if operation == "DELETE":
            return self.answer(200, '{"boolean": false}')
        if "node" not in self.query:
            return self.answer(307, Location=f"http://{self.server.address}{self.path}&node=1")
        return self.answer(200, self.files[name][int(self.query["offset"]) :][: int(self.query["length"])])

    def status(self, name, suffix):
        return {
            "type": "FILE" if name in self.files else "DIRECTORY",
            "length": len(self.files.get(name, b"")),
            "modificationTime": self.server.times.get(name, 1709600400000),
            "pathSuffix": suffix,
        }
