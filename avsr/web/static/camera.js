/** Sends the camera and microphone to the server, and passes on the events that it finds. */

import { openDevices, release } from "./devices.js";
import { checkedFetch, element, request } from "./shell.js";

const FRAME_MS = 40;
const SEND_MS = 60;
const LONGEST_SIDE = 640;
const MOST_WAITING = 125; // frames; older ones are dropped if the server does not keep up

/** @type {Record<string, string>} */
const FRAMING = {
  good: "Your face is lit and in frame",
  "no face": "No face is seen",
  "too dark": "It is too dark; face a light",
  "too far": "Come closer to the camera",
  "turned away": "Face the camera",
  "at the edge": "Move to the middle of the picture",
};

/** @param {string} framing The server's verdict on the face, or nothing to clear it. */
export function showFraming(framing) {
  const line = element("framing", HTMLElement);
  const text = FRAMING[framing] ?? "";
  if (line.textContent !== text) line.textContent = text;
  line.classList.toggle("good", framing === "good");
}

/**
 * Start to gather samples at 16 kHz. The frames are timed by the returned context's clock.
 * @param {MediaStream} stream
 * @param {Float32Array<ArrayBuffer>[]} blocks
 */
async function listen(stream, blocks) {
  const context = new AudioContext();
  await context.audioWorklet.addModule("/static/microphone.js");
  const node = new AudioWorkletNode(context, "microphone", { numberOfOutputs: 0 });
  node.port.onmessage = (message) => blocks.push(message.data);
  context.createMediaStreamSource(stream).connect(node);
  return context;
}

/**
 * @param {object} options
 * @param {string} options.address Where the server starts a camera.
 * @param {object} options.settings
 * @param {boolean} options.withSound
 * @param {(event: any) => unknown} options.onEvent
 * @param {(error: unknown) => void} options.onError Called if the camera cannot go on.
 * @returns {Promise<() => Promise<void>>} The function that stops it.
 */
export async function startCamera({ address, settings, withSound, onEvent, onError }) {
  const video = element("camera", HTMLVideoElement);
  const stream = await openDevices(withSound);
  /** @type {Float32Array<ArrayBuffer>[]} */
  const blocks = [];
  let [own, audio] = ["", /** @type {AudioContext | null} */ (null)];
  try {
    video.srcObject = stream;
    own = (await request("POST", address, settings)).address;
    if (stream.getAudioTracks().length) audio = await listen(stream, blocks);
  } catch (error) {
    release(stream);
    throw error;
  }
  const now = () => (audio ? 1000 * audio.currentTime : performance.now());
  const began = now();
  const canvas = document.createElement("canvas");
  /** @type {[number, string][]} */
  const frames = [];
  let isOn = true;

  function capture() {
    if (!video.videoWidth) return;
    const scale = Math.min(1, LONGEST_SIDE / Math.max(video.videoWidth, video.videoHeight));
    canvas.width = Math.round(scale * video.videoWidth);
    canvas.height = Math.round(scale * video.videoHeight);
    const pen = canvas.getContext("2d", { willReadFrequently: true });
    pen?.drawImage(video, 0, 0, canvas.width, canvas.height);
    // `toBlob` waits for the browser to be idle, which can take a second.
    frames.push([Math.round(now() - began), canvas.toDataURL("image/jpeg", 0.85)]);
    frames.splice(0, frames.length - MOST_WAITING);
  }

  /** @param {any[]} events */
  async function handle(events) {
    for (const event of events) {
      if (event.error) throw new Error(event.error);
      await onEvent(event);
    }
  }

  async function send() {
    while (isOn) {
      const pause = new Promise((resolve) => setTimeout(resolve, SEND_MS));
      const body = new FormData();
      for (const [time, url] of frames.splice(0)) body.append("frame", bytesOf(url), String(time));
      if (audio) body.append("sound", new Blob(blocks.splice(0)), "sound");
      await handle(await (await checkedFetch(own, { method: "POST", body })).json());
      await pause;
    }
  }

  const timer = setInterval(capture, FRAME_MS);
  const sending = send().catch(onError);
  for (const track of stream.getTracks()) {
    track.onended = () => onError(new Error("The camera or microphone was disconnected."));
  }
  return async () => {
    isOn = false;
    clearInterval(timer);
    release(stream);
    video.srcObject = null;
    await Promise.all([audio?.close(), sending]);
    await handle(await request("DELETE", own));
  };
}

/** @param {string} url A data URL. */
function bytesOf(url) {
  const text = atob(url.slice(url.indexOf(",") + 1));
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Blob([bytes]);
}
