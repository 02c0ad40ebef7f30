"""A browser's camera that shows GRID's speaker s1 mouthing phrases, and a silent voice."""

import base64
from itertools import islice

import cv2

from avsr.corpora.grid.naming import sentence
from avsr.media.video import read_pictures

# `mouth(frames)` plays a phrase, with a still face before and after it. It gives the time at which
# the lips came to rest.
CAMERA = """
const canvas = Object.assign(document.createElement("canvas"), { width: 360, height: 288 });
let shown;
setInterval(() => shown && canvas.getContext("2d").drawImage(shown, 0, 0), 40);
navigator.mediaDevices.getUserMedia = async () => canvas.captureStream();
window.mouth = async (frames) => {
  const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const blobs = frames.map((x) => new Blob([Uint8Array.from(atob(x), (y) => y.charCodeAt(0))]));
  const images = await Promise.all(blobs.map((x) => createImageBitmap(x)));
  shown = images[0];
  await sleep(1200);
  const began = performance.now();
  for (const [at, image] of images.entries()) {
    await sleep(began + 40 * at - performance.now());
    shown = image;
    canvas.getContext("2d").drawImage(shown, 0, 0);
  }
  return performance.now();
};
window.spoken = [];
window.SpeechSynthesisUtterance = class { constructor(text) { this.text = text; } };
speechSynthesis.getVoices = () => [
  { name: "remote", lang: "en", localService: false, default: true },
  { name: "local", lang: "en", localService: true },
];
speechSynthesis.speak = ({ text, voice }) => spoken.push([text, voice.name, performance.now()]);
"""


class Speaker:
    """Mouths a command and a colour, such as "bin blue", from another clip each time."""

    def __init__(self, real_data):
        self._clips = {}
        for path in sorted((real_data / "grid/corpus/s1").glob("*.mp[4g]")):
            self._clips.setdefault(" ".join(sentence(path.stem)[:2]), []).append(path)
        self._alignments = {x.stem: x for x in (real_data / "grid/corpus").glob("**/s1/**/*.align")}

    def mouth(self, page, phrase):
        clip = self._clips[phrase].pop(len(self._clips[phrase]) // 2)
        rows = [line.split() for line in self._alignments[clip.stem].read_text().splitlines()]
        first, second = [row for row in rows if row[2] not in ("sil", "sp")][:2]
        pictures = islice(read_pictures(clip, []), int(first[0]) // 1000, int(second[1]) // 1000)
        jpegs = (cv2.imencode(".jpg", each.rgb()[..., ::-1])[1] for each in pictures)
        return page.evaluate("mouth", [base64.b64encode(each).decode() for each in jpegs])
