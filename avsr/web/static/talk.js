/** The Talk page: each mouthed phrase is shown and spoken, or is offered among the best three. */

import { showFraming, startCamera } from "./camera.js";
import { toggle } from "./devices.js";
import { restartScanning } from "./scanning.js";
import { announce, complain, element, request } from "./shell.js";
import { speak } from "./voice.js";

/** @typedef {{mouthing: string, choices: string[], sure: boolean}} Reading */

const said = element("said", HTMLElement);
const choices = element("choices", HTMLElement);
const [again, wrong] = ["again", "wrong"].map((id) => element(id, HTMLButtonElement));

/**
 * @param {string} text
 * @param {boolean} isPhrase
 */
function show(text, isPhrase) {
  const hadFocus = choices.contains(document.activeElement);
  said.textContent = text;
  choices.replaceChildren();
  again.hidden = wrong.hidden = !isPhrase;
  if (hadFocus) (isPhrase ? again : element("toggle", HTMLElement)).focus();
}

/** @param {string} phrase */
function say(phrase) {
  show(phrase, true);
  if (!speak(phrase)) announce(phrase);
}

/**
 * @param {string} mouthing
 * @param {string[]} phrases
 */
function offer(mouthing, phrases) {
  /** @param {string} phrase */
  async function choose(phrase) {
    say(phrase);
    const saving = request("POST", "/api/takes", { phrase, mouthing });
    const retract = async () => request("DELETE", `/api/takes/${(await saving).take}`).then(learn);
    wrong.onclick = () => {
      offer(
        mouthing,
        phrases.filter((each) => each !== phrase),
      );
      retract().catch(complain);
    };
    await saving.then(learn);
  }

  show("Which did you mean?", false);
  for (const phrase of [...phrases, ""]) {
    const button = Object.assign(document.createElement("button"), { dir: "auto" });
    button.textContent = phrase || "None of these";
    button.dataset.scan = "";
    button.onclick = () =>
      phrase ? choose(phrase).catch(complain) : show("Mouth a phrase", false);
    choices.append(button);
  }
  choices.querySelector("button")?.focus();
  restartScanning();
}

const learn = () => request("POST", "/api/phrases/training");

/** @param {{framing: string} | Reading} event */
function onEvent(event) {
  if ("framing" in event) return showFraming(event.framing);
  if (!event.sure) return offer(event.mouthing, event.choices);
  say(event.choices[0]);
  wrong.onclick = () => offer(event.mouthing, event.choices.slice(1));
}

/** @param {unknown} error */
function onError(error) {
  complain(error);
  turn(false);
}

const turn = toggle(element("toggle", HTMLButtonElement), "Pause", async () => {
  const settings = { recognise: true };
  const stop = await startCamera({
    address: "/api/lips",
    settings,
    withSound: false,
    onEvent,
    onError,
  });
  const lock = await navigator.wakeLock?.request().catch(() => null);
  return async () => {
    lock?.release();
    await stop().finally(() => showFraming(""));
  };
});

again.onclick = () => speak(said.textContent ?? "");
document.onkeydown = (event) => {
  const button = /^[1-4]$/.test(event.key) && choices.children[Number(event.key) - 1];
  if (button instanceof HTMLButtonElement) button.click();
};
// A browser speaks only after a press on the page, so the user starts the camera.
element("toggle", HTMLElement).focus();
learn().then((book) => {
  element("not-ready", HTMLElement).hidden = book.ready || book.training;
}, complain);
