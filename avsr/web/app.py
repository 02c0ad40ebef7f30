"""The Flask application of `avsr serve`: it takes uploads, streams progress and serves results."""

import json
import secrets
import shutil
from pathlib import Path

from flask import Flask, Response, render_template, request, send_from_directory

from avsr.files import remove
from avsr.transcribe.transcriber import Transcriber
from avsr.web.jobs import UPLOAD, Jobs

_CONTENT_SECURITY_POLICY = "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'"


def make_app(
    transcriber: Transcriber, folder: Path, most_bytes: int, hosts: list[str] | None
) -> Flask:
    """Build the application, which keeps uploads and results in `folder`.

    `most_bytes` limits the size of an upload. `hosts` are the host names that it answers to, or
    None for any.
    """
    app, jobs = Flask(__name__), Jobs(transcriber)
    # This prevents DNS rebinding, by which another site's page could read the results.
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

    # PUT prevents cross-site request forgery: browsers do not let other sites' pages send it.
    @app.put("/videos")
    def transcribe() -> Response:
        job_folder = folder / secrets.token_urlsafe()
        job_folder.mkdir()
        try:
            with (job_folder / UPLOAD).open("wb") as file:
                shutil.copyfileobj(request.stream, file)
        except BaseException:
            remove(job_folder)
            raise
        lines = (json.dumps(event) + "\n" for event in jobs.run(job_folder, _name()))
        return Response(lines, mimetype="application/x-ndjson")

    @app.errorhandler(413)
    def refuse(_: Exception) -> tuple[dict[str, str], int]:
        return {"error": f"{_name()}: {too_large}"}, 413

    @app.get("/results/<job>/<name>")
    def result(job: str, name: str) -> Response:
        return send_from_directory(folder, f"{job}/{name}")

    @app.after_request
    def add_security_headers(response: Response) -> Response:
        response.headers["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
        response.headers["X-Content-Type-Options"] = "nosniff"
        if request.endpoint != "static":
            response.headers["Cache-Control"] = "no-store"
        return response

    return app


def _name() -> str:
    return request.args.get("name", "the video")
