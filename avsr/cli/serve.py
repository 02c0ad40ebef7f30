"""The `avsr serve` command, which runs a local web page that subtitles videos."""

import logging
import signal
import sys
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Option

from avsr.cli import options as o
from avsr.console import log
from avsr.errors import UserError

_LOOPBACK = ["127.0.0.1", "localhost"]


def serve(
    model: o.RecognizerName = None,
    language: o.SpokenLanguage = None,
    host: Annotated[str, Option(help="Any other address lets others use the page.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 7860,
    max_upload: Annotated[int, Option(min=1, metavar="MB", help="The largest file.")] = 4096,
    allow_plugins: o.AllowPlugins = False,
) -> None:
    """Open a local page that subtitles a video which you drop in or record."""
    import socket

    from werkzeug.serving import make_server

    from avsr.media.libraries import require
    from avsr.recognizers.loading import find_recognizer
    from avsr.transcribe.transcriber import Transcriber

    require("cv2")  # a clear error if OpenCV is missing, since `avsr.web` imports it
    from avsr.web.app import make_app

    transcriber = Transcriber(find_recognizer(model, language, allow_plugins))
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise UserError(
            f"{host}:{port}: {error.strerror}; choose another --port or --host"
        ) from None
    transcriber.prepare()
    if host not in _LOOPBACK:
        log.warning("anyone who can reach %s can use the page; it has no password", host)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # request logs would show file names
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # so that the uploads are deleted
    with (
        listener,
        tempfile.TemporaryDirectory(prefix="avsr-", ignore_cleanup_errors=True) as folder,
    ):
        hosts = _LOOPBACK if host in _LOOPBACK else None
        app = make_app(transcriber, Path(folder), max_upload * 2**20, hosts)
        server = make_server(host, port, app, threaded=True, fd=listener.fileno())
        print(f"http://{host}:{listener.getsockname()[1]}/", flush=True)
        log.info("open that address in a browser; Ctrl-C stops the server")
        server.serve_forever()
