/** Speaks with a voice of the browser. Voices that send the text to a server are never used. */

import { element } from "./shell.js";

const menu = element("voice", HTMLSelectElement);
const localVoices = () => window.speechSynthesis?.getVoices().filter((x) => x.localService) ?? [];

function listVoices() {
  const voices = localVoices();
  const wanted =
    voices.find((voice) => voice.name === localStorage.getItem("voice")) ??
    voices.find((voice) => voice.default) ??
    voices.find((voice) => voice.lang.startsWith(navigator.language.slice(0, 2)));
  menu.replaceChildren(...voices.map((x) => new Option(`${x.name} (${x.lang})`, x.name)));
  if (wanted) menu.value = wanted.name;
  element("no-voice", HTMLElement).hidden = voices.length > 0;
}

/**
 * Returns whether there was a voice to say it with.
 * @param {string} text
 */
export function speak(text) {
  const voice = localVoices().find((each) => each.name === menu.value);
  if (!voice) return false;
  speechSynthesis.speak(
    Object.assign(new SpeechSynthesisUtterance(text), { voice, lang: voice.lang }),
  );
  return true;
}

menu.onchange = () => localStorage.setItem("voice", menu.value);
window.speechSynthesis?.addEventListener("voiceschanged", listVoices);
listVoices();
