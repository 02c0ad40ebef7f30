"""The Flask application of `avsr serve`: it takes uploads, streams progress and serves results."""

import json
import secrets
import shutil
from pathlib import Path

from flask import Flask, Response, render_template, request, send_from_directory

from avsr.files import remove
from avsr.transcribe.transcriber import Transcriber
from avsr.web.jobs import UPLOAD, Jobs

_OWN_CONTENT = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


def make_app(
    transcriber: Transcriber, folder: Path, most_bytes: int, hosts: list[str] | None
) -> Flask:
    """Build the application, which keeps uploads and results in `folder`.

    `most_bytes` limits the size of an upload. `hosts` are the host names that it answers to, or
    None for any.
    """
    app, jobs = Flask(__name__), Jobs(transcriber)
    # A page elsewhere could otherwise point its own name at this machine, and read the results.
    app.config["TRUSTED_HOSTS"] = hosts
    app.config["MAX_CONTENT_LENGTH"] = most_bytes
    too_large = (
        f"is over the limit of {most_bytes // 2**20} MB; use avsr transcribe, or raise --max-upload"
    )

    @app.get("/")
    def page() -> str:
        return render_template(
            "page.html", model=transcriber.name, most=most_bytes, too_large=too_large
        )

    # PUT, which a browser does not let a page of another site send.
    @app.put("/videos")
    def transcribe() -> Response:
        own = folder / secrets.token_urlsafe()
        own.mkdir()
        try:
            with (own / UPLOAD).open("wb") as file:
                shutil.copyfileobj(request.stream, file)
        except BaseException:
            remove(own)
            raise
        lines = (json.dumps(event) + "\n" for event in jobs.run(own, _name()))
        return Response(lines, mimetype="application/x-ndjson")

    @app.errorhandler(413)
    def refuse(_: Exception) -> tuple[dict[str, str], int]:
        return {"error": f"{_name()}: {too_large}"}, 413

    @app.get("/results/<job>/<name>")
    def result(job: str, name: str) -> Response:
        return send_from_directory(folder, f"{job}/{name}")

    @app.after_request
    def guarded(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = _OWN_CONTENT
        response.headers["X-Content-Type-Options"] = "nosniff"
        if request.endpoint != "static":
            response.headers["Cache-Control"] = "no-store"
        return response

    return app


def _name() -> str:
    return request.args.get("name", "the video")
