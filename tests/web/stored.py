"""Finished videos in a storage folder, made without a model."""

import numpy as np

from avsr.media.write import write_clip
from avsr.transcribe.face_boxes import FaceBoxes
from avsr.transcribe.transcript import Transcript
from avsr.web.videos.document import Document
from avsr.web.videos.library import FACES, PLAYABLE, RECORD, RESULT, Video

KEY = "0123456789abcdef"


def store(context, speech, name="talk.mp4", warnings=()):
    """Call this before the application is made. Returns the video's address in the API."""
    (folder := context.folder("videos") / KEY).mkdir()
    transcript = Transcript(speech, speech[-1].end + 5, has_several_people=True)
    transcript.warnings += warnings
    video = Video(key=KEY, name=name, added=0, choice=context.models.default, state="done")
    (folder / RECORD).write_text(video.model_dump_json())
    (folder / RESULT).write_text(Document.of(transcript).model_dump_json())
    np.save(folder / FACES, FaceBoxes().rows)
    write_clip(folder / PLAYABLE, np.zeros((25, 480, 640, 3), np.uint8), np.zeros(16000))
    return f"/api/videos/{KEY}"
