/** What the player draws over the video: the captions, and a box around each face. */

import { element, request } from "./shell.js";

const FPS = 25;
const PART_FRAMES = 10 * FPS; // the boxes are fetched in parts of this length
const [SPEAKING, SILENT] = ["#ffd200", "#dddddd"];

/**
 * @param {import("./subtitles.js").Subtitles} subtitles
 * @param {(index: number) => void} onCue Called with the row that is being played, or -1.
 * @returns {() => void} Draws the overlay again.
 */
export function overlay(subtitles, onCue) {
  const video = element("player", HTMLVideoElement);
  const canvas = element("boxes", HTMLCanvasElement);
  const showsFaces = element("show-faces", HTMLInputElement);
  const track = Object.assign(video.addTextTrack("captions", "Subtitles"), { mode: "showing" });
  // One cue that lasts throughout takes each text in turn, so that edits show at once.
  const caption = new VTTCue(0, 1e6, "");
  track.addCue(caption);
  /** @type {Map<number, number[][]>} Each box is a frame, a face, and its edges as shares. */
  const parts = new Map();
  let [playing, nextFrame] = [-1, 0];

  /** @param {number} frame */
  function boxesAt(frame) {
    const number = Math.floor(frame / PART_FRAMES);
    for (const wanted of [number, number + 1].filter((each) => !parts.has(each))) {
      parts.set(wanted, []);
      request("GET", `${subtitles.address}/faces/${wanted}`).then(
        (boxes) => parts.set(wanted, boxes) && draw(),
        () => {}, // the editor already says when the server does not answer
      );
    }
    for (const old of parts.keys()) if (Math.abs(old - number) > 3) parts.delete(old);
    return parts.get(number)?.filter((box) => box[0] === frame) ?? [];
  }

  /** @param {string} speaker */
  function drawBoxes(speaker) {
    const [width, height] = [2 * video.videoWidth, 2 * video.videoHeight];
    const pen = Object.assign(canvas, { width, height }).getContext("2d");
    if (!pen || !showsFaces.checked) return;
    const size = Math.max(width, height) / 36;
    Object.assign(pen, { font: `600 ${size}px system-ui`, lineWidth: size / 8 });
    for (const [, face, left, top, right, bottom] of boxesAt(Math.floor(video.currentTime * FPS))) {
      const name = subtitles.nameOf(String(face));
      const [x, y] = [left * width, Math.max(top * height, 1.3 * size)];
      pen.strokeStyle = pen.fillStyle = String(face) === speaker ? SPEAKING : SILENT;
      pen.strokeRect(x, y, (right - left) * width, bottom * height - y);
      pen.fillRect(x, y - 1.3 * size, pen.measureText(name).width + size / 2, 1.3 * size);
      pen.fillStyle = "#000000";
      pen.fillText(name, x + size / 4, y - 0.3 * size);
    }
  }

  function draw() {
    const time = video.currentTime + 0.005;
    const index = subtitles.cues.findLastIndex((cue) => cue.start <= time && time < cue.end + 0.3);
    const cue = subtitles.cues[index];
    const text = cue?.text ? `${subtitles.nameOf(cue.speaker)}: ${cue.text}` : "";
    const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    if (caption.text !== escaped) caption.text = escaped;
    drawBoxes(cue?.speaker ?? "");
    if (index !== playing) onCue(index);
    playing = index;
    cancelAnimationFrame(nextFrame);
    if (!video.paused) nextFrame = requestAnimationFrame(draw);
  }

  for (const event of ["loadedmetadata", "play", "seeked"]) video.addEventListener(event, draw);
  showsFaces.onchange = draw;
  return draw;
}
