/** Opens the camera and microphone, and makes the button that starts and stops them. */

import { complain } from "./shell.js";

/**
 * @param {boolean} withSound Whether a microphone is wanted. Then either device alone will do.
 * @returns {Promise<MediaStream>}
 */
export async function openDevices(withSound) {
  if (!navigator.mediaDevices) {
    throw new Error("A browser allows the camera only over HTTPS. Start avsr serve with --https.");
  }
  const kinds = (await navigator.mediaDevices.enumerateDevices()).map((device) => device.kind);
  const audio = withSound && kinds.includes("audioinput");
  const video = !audio || kinds.includes("videoinput") ? { facingMode: "user" } : false;
  return navigator.mediaDevices.getUserMedia({ video, audio }).catch((error) => {
    throw new Error(`The camera cannot be used (${error.message}). Allow it in the browser.`);
  });
}

/** @param {MediaStream} stream */
export function release(stream) {
  for (const track of stream.getTracks()) track.stop();
}

/**
 * Make a button start and stop something. It is never disabled, as that would lose the focus, but
 * it ignores presses while it is starting or stopping.
 * @param {HTMLButtonElement} button
 * @param {string} stopLabel
 * @param {() => Promise<(() => unknown) | null>} start Gives the function that stops it again.
 */
export function toggle(button, stopLabel, start) {
  const startLabel = button.textContent;
  /** @type {(() => unknown) | null} */
  let stop = null;
  let isBusy = false;

  /** @param {boolean} on */
  async function turn(on) {
    if (isBusy || on === Boolean(stop)) return;
    isBusy = true;
    button.ariaDisabled = "true";
    button.textContent = on ? "Starting…" : "Stopping…";
    const stopping = stop;
    stop = null;
    try {
      if (stopping) await stopping();
      else stop = await start();
    } catch (error) {
      complain(error);
    }
    isBusy = false;
    button.ariaDisabled = null;
    button.textContent = stop ? stopLabel : startLabel;
  }

  button.onclick = () => turn(!stop);
  return turn;
}
