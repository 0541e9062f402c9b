"""A web server on loopback for a few files."""

import contextlib
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def web_files(files):
    """Its URL. `files` has, by name, the content or the status to refuse with."""

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            file = files.get(self.path.partition("?")[0].lstrip("/"), 404)
            status, content = (file, b"") if isinstance(file, int) else (200, file)
            self.send_response(status)
            self.send_header("ETag", f'"{hash(content)}"')
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
