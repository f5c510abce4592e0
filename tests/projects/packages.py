"""Serve a small index, whose packages have moved their names as the real ones have."""

import contextlib
import functools
import http.server
import io
import tarfile
import threading
import zipfile
from types import SimpleNamespace

from wslcuda.solve.joint.releases import PackageIndex


class _Handler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def write_file(path, files):
    if path.suffix == ".whl":
        with zipfile.ZipFile(path, "w") as wheel:
            for name, text in files.items():
                wheel.writestr(name, text)
        return
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo("top/" + name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))


@contextlib.contextmanager
def serve(root, releases):
    """`releases` has the files of each, by name, version and year. A setup.py makes an archive."""
    for (name, version, year), files in releases.items():
        (root / name).mkdir(exist_ok=True)
        ending = ".tar.gz" if "setup.py" in files else "-py3-none-any.whl"
        file = f"{name.replace('-', '_')}-{version}{ending}"
        write_file(root / name / file, files)
        with (root / name / "index.html").open("a") as page:
            page.write(f'<a href="{file}" data-upload-time="{year}-06-01T00:00:00Z">{file}</a>')
    handler = functools.partial(_Handler, directory=root)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        link = SimpleNamespace(call=lambda function, **arguments: function(**arguments))
        yield PackageIndex(link, f"http://127.0.0.1:{server.server_port}", "linux")
        server.shutdown()
