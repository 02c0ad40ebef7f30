"""The `avsr serve` command, which runs the local web page."""

import logging
import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from avsr.cli import options as o
from avsr.console import log
from avsr.errors import UserError


def serve(
    model: o.RecognizerName = None,
    lips: o.LipModel = None,
    language: o.SpokenLanguage = None,
    host: Annotated[str, Option(help="0.0.0.0 opens the page to your network.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 7860,
    token: Annotated[
        bool | None, Option(help="Ask visitors for an access token. Default: with --host.")
    ] = None,
    https: Annotated[
        bool, Option("--https", help="Encrypt the connection, as a phone's camera needs.")
    ] = False,
    cert: Annotated[
        Path | None, Option(metavar="FILE", help="Your own certificate for HTTPS, as PEM.")
    ] = None,
    key: Annotated[Path | None, Option(metavar="FILE", help="Its private key, as PEM.")] = None,
    storage: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where videos and phrases are kept. Default: your data folder."),
    ] = None,
    max_upload: Annotated[int, Option(min=1, metavar="MB", help="The largest file.")] = 4096,
    max_storage: Annotated[
        int, Option(min=1, metavar="MB", help="The room for all stored videos.")
    ] = 20480,
    allow_plugins: o.AllowPlugins = False,
) -> None:
    """Open a local page to subtitle videos, caption live, and speak by mouthing phrases."""
    from platformdirs import user_data_path

    from avsr.io.locks import locked
    from avsr.media.libraries import require
    from avsr.recognizers.loading import DEFAULT_MODEL

    require("cv2")  # a clear error if OpenCV is missing, since `avsr.web` imports it
    from avsr.web import server
    from avsr.web.access import Access, is_loopback, stored_token
    from avsr.web.app import make_app
    from avsr.web.context import Context
    from avsr.web.models import Choice, Models

    if key and not cert:
        raise UserError(f"--key {key}: goes with --cert; give the certificate too")
    models = Models(
        Choice(model=model or DEFAULT_MODEL, language=language, lips=lips), allow_plugins
    )
    models.load(models.default)  # refuses a wrong --model or --language now, and reads no weights
    storage = (storage or user_data_path("avsr", appauthor=False)).absolute()
    context = Context(storage, models, max_upload * 2**20, max_storage * 2**20)
    os.umask(0o077)  # whatever the server writes, only its owner can read
    with server.listen(host, port) as listener, ExitStack() as stack:
        try:
            stack.enter_context(locked(context.folder("server")))
        except UserError:
            raise UserError(
                f"{storage}: another avsr serve uses it; give another --storage"
            ) from None
        secrets = context.folder("server")
        if https and not cert:
            cert, key = server.self_signed_certificate(secrets)
        tls = server.tls_context(cert, key) if cert else None
        needs_token = not is_loopback(host) if token is None else token
        access = Access(host, stored_token(secrets / "token") if needs_token else None)
        running = server.threaded_server(make_app(context, access), listener, tls)
        logging.getLogger("werkzeug").setLevel(logging.WARNING)  # request logs show file names
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        addresses = server.page_addresses(host, listener.getsockname()[1], bool(tls), access.token)
        print(addresses[0], flush=True)
        log.info("open that address in a browser; Ctrl-C stops the server")
        log.info("videos and phrases are kept in %s until you delete them", storage)
        if not is_loopback(host):
            _explain_network_access(addresses[1:] or addresses, needs_token, bool(tls))
        running.serve_forever()


def _explain_network_access(addresses: list[str], has_token: bool, has_https: bool) -> None:
    import segno

    log.info("on another device, open %s", " or ".join(addresses))
    if sys.stderr.isatty():
        segno.make_qr(addresses[0]).terminal(sys.stderr, compact=True)
    if not has_token:
        log.warning("anyone who can reach this computer can watch and delete the stored videos")
    if not has_https:
        log.warning("without --https, traffic is not encrypted, and other devices have no camera")
