"""The addresses of the Live part of the page, which captions a camera and microphone."""

from collections.abc import Iterator

from flask import Blueprint, render_template, request

from avsr.media.feed import Moment
from avsr.transcribe.labels import speaker_name
from avsr.web.camera import Event, Reader, add_camera_routes
from avsr.web.context import Context
from avsr.web.models import Choice


def blueprint(context: Context) -> Blueprint:
    routes = Blueprint("live", __name__)

    @routes.get("/live")
    def page() -> str:
        return render_template("live.html")

    def new_reader() -> Reader:
        transcriber = context.models.load(Choice.model_validate(request.json))
        transcriber.prepare_live()

        def read(feed: Iterator[Moment]) -> Iterator[Event]:
            for segments, is_final in transcriber.live(feed):
                lines = [
                    vars(x) | {"speaker": speaker_name(x.speaker), "words": []} for x in segments
                ]
                yield {"segments": lines, "final": is_final}

        return read

    add_camera_routes(routes, "/api/live", new_reader)
    return routes
