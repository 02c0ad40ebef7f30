/** The Live page: captions from the camera and microphone. */

import { startCamera } from "./camera.js";
import { chosen } from "./choice.js";
import { toggle } from "./devices.js";
import { complain, element } from "./shell.js";

const MOST_LINES = 500;
const captions = element("captions", HTMLElement);
const scroll = element("scroll", HTMLElement);
let lastSpeaker = "";

/** @param {{segments: {speaker: string, text: string, uncertain: boolean}[], final: boolean}} caption */
function show({ segments, final }) {
  const follows = scroll.scrollHeight - scroll.scrollTop - scroll.clientHeight < 80;
  const provisional = final ? "" : segments.map((each) => each.text).join(" ");
  element("provisional", HTMLElement).textContent = provisional;
  for (const { speaker, text, uncertain } of final ? segments : []) {
    const line = Object.assign(document.createElement("p"), { dir: "auto" });
    line.textContent = lastSpeaker && speaker !== lastSpeaker ? `${speaker}: ${text}` : text;
    line.classList.toggle("uncertain", uncertain);
    captions.append(line);
    lastSpeaker = speaker;
  }
  while (captions.childElementCount > MOST_LINES) captions.firstElementChild?.remove();
  if (follows) scroll.scrollTop = scroll.scrollHeight;
}

/** @param {unknown} error */
function onError(error) {
  complain(error);
  turn(false);
}

const turn = toggle(element("toggle", HTMLButtonElement), "Stop", async () => {
  const settings = await chosen();
  return (
    settings &&
    startCamera({ address: "/api/live", settings, withSound: true, onEvent: show, onError })
  );
});
