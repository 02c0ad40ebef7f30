/** Records a video from the camera, to be subtitled or saved. */

import { openDevices, release, toggle } from "./devices.js";
import { element } from "./shell.js";

/** @param {(recording: File) => void} onRecorded */
export function enableRecording(onRecorded) {
  const video = element("camera", HTMLVideoElement);
  const link = element("save-recording", HTMLAnchorElement);

  toggle(element("record", HTMLButtonElement), "Stop recording", async () => {
    const stream = await openDevices(true);
    /** @type {Blob[]} */
    const parts = [];
    /** @type {MediaRecorder} */
    let recorder;
    try {
      recorder = new MediaRecorder(stream);
      recorder.ondataavailable = (event) => parts.push(event.data);
      // A busy machine takes seconds to begin, and a recording that is stopped before is empty.
      await new Promise((resolve, reject) => {
        recorder.onstart = resolve;
        recorder.onerror = () => reject(new Error("This browser cannot record the camera."));
        recorder.start();
      });
    } catch (error) {
      release(stream);
      throw error;
    }
    const stopped = new Promise((resolve) => recorder.addEventListener("stop", resolve));
    Object.assign(video, { srcObject: stream, hidden: false });

    return async () => {
      recorder.stop();
      await stopped;
      release(stream);
      Object.assign(video, { srcObject: null, hidden: true });
      const time = new Date().toLocaleString("sv").replaceAll(":", ".");
      const name = `Recording ${time}.${parts[0]?.type.includes("mp4") ? "mp4" : "webm"}`;
      const recording = new File(parts, name);
      URL.revokeObjectURL(link.href);
      Object.assign(link, { href: URL.createObjectURL(recording), download: name, hidden: false });
      onRecorded(recording);
    };
  });
}
