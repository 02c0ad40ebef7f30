"""The addresses of the Subtitles part of the page."""

from pathlib import Path
from typing import Any

import numpy as np
from flask import Blueprint, Response, abort, render_template, request, send_file

from avsr.clock import FPS
from avsr.transcribe.formats import render
from avsr.transcribe.labels import on_one_line
from avsr.transcribe.paths import FORMATS
from avsr.transcribe.style import Style
from avsr.web.context import Context
from avsr.web.models import Choice
from avsr.web.videos.document import Documents, Edit, StaleEditError
from avsr.web.videos.library import FACES, PLAYABLE, Library, Video
from avsr.web.videos.worker import Worker

_FACE_SECONDS = 10  # the boxes are sent in parts of this length
_NO_CONTENT = "", 204


def blueprint(context: Context) -> Blueprint:
    routes = Blueprint("videos", __name__)
    library, documents = Library(context.folder("videos"), context.max_storage), Documents()
    worker = Worker(library, context.models)
    worker.wake()  # for the videos that were waiting when the server stopped

    def video(key: str) -> Video:
        return library.get(key) or abort(404, "There is no such video. It may have been deleted.")

    def finished(key: str) -> Path:
        if video(key).state != "done":
            abort(409, "This video has no subtitles yet. The list of videos shows its progress.")
        return library.folder / key

    @routes.get("/")
    def library_page() -> str:
        return render_template("library.html")

    @routes.get("/videos/<key>")
    def editor_page(key: str) -> str:
        finished(key)
        return render_template("editor.html", video=video(key), formats=FORMATS)

    @routes.get("/api/videos")
    def list_videos() -> dict[str, Any]:
        running, stage, share = worker.progress or (None, "", 0)
        rows = [
            each.model_dump() | ({"stage": stage, "share": share} if each is running else {})
            for each in reversed(library.videos())
        ]
        return {"videos": rows, "bytes": library.used_bytes()}

    @routes.put("/api/videos")
    def add_video() -> dict[str, Any]:
        name = on_one_line(request.args.get("name", ""))[:255] or "video"
        choice = Choice.model_validate_json(request.args.get("choice", ""))
        context.models.check(choice)
        if (size := request.content_length) is None:
            abort(411)
        added = library.add(name, request.stream, size, choice)
        worker.wake()
        return added.model_dump()

    @routes.post("/api/videos/<key>/start")
    def start_again(key: str) -> tuple[str, int]:
        if video(key).state == "done":
            abort(409, "This video has subtitles already. Add it again to try another model.")
        context.models.check(choice := Choice.model_validate(request.json))
        library.update(key, state="waiting", choice=choice, error="")
        worker.wake()
        return _NO_CONTENT

    @routes.post("/api/videos/<key>/cancel")
    def cancel(key: str) -> tuple[str, int]:
        if video(key).state == "waiting":
            library.update(key, state="cancelled")
        return _NO_CONTENT

    @routes.delete("/api/videos")
    @routes.delete("/api/videos/<key>")
    def delete(key: str | None = None) -> tuple[str, int]:
        for each in [video(key)] if key else library.videos():
            library.delete(each.key)
        return _NO_CONTENT

    @routes.get("/api/videos/<key>/document")
    def read_document(key: str) -> Response:
        return Response(
            documents.read(finished(key)).model_dump_json(), mimetype="application/json"
        )

    @routes.post("/api/videos/<key>/edits")
    def save_edit(key: str) -> tuple[str, int]:
        try:
            documents.save(finished(key), Edit.model_validate(request.json))
        except StaleEditError as error:
            abort(409, str(error))
        return _NO_CONTENT

    @routes.get("/api/videos/<key>/playable")
    def playable(key: str) -> Response:
        return send_file(finished(key) / PLAYABLE)

    @routes.get("/api/videos/<key>/faces/<int:part>")
    def faces(key: str, part: int) -> list[list[float]]:
        """Each row is a frame, a face's number, and its box as shares of the picture."""
        rows = np.load(finished(key) / FACES)
        rows = rows[rows["frame"] // (_FACE_SECONDS * FPS) == part]
        return np.column_stack([rows["frame"], rows["person"], rows["box"]]).round(3).tolist()

    @routes.get("/api/videos/<key>/subtitles.<kind>")
    def download(key: str, kind: str) -> Response:
        if kind not in FORMATS:
            abort(404)
        transcript = documents.read(finished(key)).transcript(video(key).name)
        labels = {"on": True, "off": False}.get(request.args.get("labels", ""))
        style = Style(labels=labels, marks=request.args.get("marks") != "off")
        return Response(render(transcript, kind, style), mimetype="text/plain")

    return routes
