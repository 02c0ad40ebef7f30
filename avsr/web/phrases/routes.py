"""The addresses of the Phrases and Talk parts of the page."""

import secrets
from collections.abc import Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
from flask import Blueprint, Response, abort, render_template, request
from pydantic import BaseModel

from avsr.face.spec import CropSpec
from avsr.media.feed import Moment
from avsr.personalise.enrolment.watching import LipWatcher
from avsr.web.camera import Event, Reader, add_camera_routes
from avsr.web.context import Context
from avsr.web.phrases.book import PhraseBook

_CHOICES = 3
_SURE = 0.9  # a phrase that is nearer than this multiple of the threshold is spoken at once
_KEPT_MOUTHINGS = 8  # the latest ones, which the page may still file under a phrase
_STRIP_FRAMES = 6


class _Phrases(BaseModel):
    text: str  # one phrase, or several lines


class _NewTake(BaseModel):
    phrase: str
    mouthing: str


class _Watching(BaseModel):
    recognise: bool


def blueprint(context: Context) -> Blueprint:
    routes, book = Blueprint("phrases", __name__), PhraseBook(context.folder("phrases"))
    mouthings: dict[str, np.ndarray] = {}

    @routes.get("/<any(phrases, talk):name>")
    def page(name: str) -> str:
        return render_template(f"{name}.html")

    @routes.get("/api/phrases")
    def summary() -> dict[str, Any]:
        return book.summary()

    @routes.post("/api/phrases")
    def add_phrases() -> dict[str, Any]:
        book.add_phrases(_Phrases.model_validate(request.json).text.splitlines())
        return book.summary()

    @routes.delete("/api/phrases")
    def remove_phrase() -> dict[str, Any]:
        book.remove_phrase(_Phrases.model_validate(request.json).text)
        return train()

    @routes.post("/api/phrases/training")
    def train() -> dict[str, Any]:
        book.train()
        return book.summary()

    @routes.post("/api/takes")
    def add_take() -> dict[str, Any]:
        take = _NewTake.model_validate(request.json)
        if (crops := mouthings.get(take.mouthing)) is None:
            abort(404, "That recording is no longer there; mouth the phrase again.")
        digest = book.add_take(take.phrase, crops)
        return book.summary() | {"take": digest}

    @routes.delete("/api/takes/<digest>")
    def remove_take(digest: str) -> dict[str, Any]:
        book.remove_takes([digest])
        return book.summary()

    @routes.get("/api/takes/<digest>")
    def picture(digest: str) -> Response:
        """A few of the take's mouth crops, side by side."""
        if (crops := book.crops(digest)) is None:
            abort(404)
        rows = np.linspace(0, len(crops) - 1, _STRIP_FRAMES + 2)[1:-1].astype(int)
        return Response(
            cv2.imencode(".jpg", np.hstack(crops[rows]))[1].tobytes(), mimetype="image/jpeg"
        )

    def keep(crops: np.ndarray) -> str:
        mouthings[key := secrets.token_hex(8)] = crops
        for old in list(mouthings)[:-_KEPT_MOUTHINGS]:
            mouthings.pop(old, None)
        return key

    def read(recognises: bool, feed: Iterator[Moment]) -> Iterator[Event]:
        watcher = LipWatcher(CropSpec())
        for seen in watcher.watch(feed):
            recognizer = book.recognizer
            watcher.movement = recognizer.config.movement if recognizer else None
            if isinstance(seen, str):
                yield {"framing": seen}
            elif not recognises:
                yield from [{"mouthing": keep(seen.crops)}] if seen.is_over else []
            elif recognizer and not seen.is_over:  # it is read once, as soon as the lips rest
                ranked = [x for x in recognizer.ranked(seen.crops, _CHOICES) if book.has(x[0])]
                if is_sure := bool(ranked) and ranked[0][1] < _SURE:
                    watcher.forget()
                if choices := [phrase for phrase, _ in ranked]:
                    yield {"mouthing": keep(seen.crops), "choices": choices, "sure": is_sure}

    def new_reader() -> Reader:
        return partial(read, _Watching.model_validate(request.json).recognise)

    add_camera_routes(routes, "/api/lips", new_reader)
    return routes
