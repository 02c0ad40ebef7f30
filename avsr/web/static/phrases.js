/** The Phrases page: typing phrases, recording takes of them in turn, and removing either. */

import { showFraming, startCamera } from "./camera.js";
import { toggle } from "./devices.js";
import { announce, complain, confirmed, element, fromTemplate, part, request } from "./shell.js";

/**
 * @typedef {{text: string, takes: string[], wanted: number, alike: string[]}} Phrase
 * @typedef {{phrases: Phrase[], ready: boolean, training: boolean, problem: string}} Book
 */

const TRAINING_MS = 500;
/** @type {Book} */
let book = { phrases: [], ready: false, training: false, problem: "" };
let [extra, lastTake, isRecording] = ["", "", false]; // `extra` is a phrase that the user asked for

/** The phrase to record next. They take turns, so that a phrase's takes differ as they will in use. */
function prompted() {
  const short = book.phrases.filter((each) => each.takes.length < each.wanted);
  const asked = book.phrases.find((each) => each.text === extra);
  return asked ?? short.sort((a, b) => a.takes.length - b.takes.length)[0];
}

/** @param {Parameters<typeof request>} details */
async function act(...details) {
  const answer = await request(...details);
  book = answer;
  draw();
  if (book.training) setTimeout(() => act("GET", "/api/phrases").catch(complain), TRAINING_MS);
  return answer;
}

const train = () => act("POST", "/api/phrases/training");

/** @param {Phrase} phrase */
function newRow({ text, takes, wanted, alike }) {
  const row = fromTemplate("phrase");
  const [more, remove] = [".more", ".remove"].map((each) => part(row, each, HTMLButtonElement));
  part(row, ".text", HTMLElement).textContent = row.dataset.text = text;
  part(row, "summary", HTMLElement).textContent = `${takes.length} of ${wanted} takes`;
  const advice = takes.length < wanted ? "Record more takes" : "Reword one of them";
  const textContent = `This looks like “${alike.join("” and “")}”. ${advice}.`;
  Object.assign(part(row, ".alike", HTMLElement), { textContent, hidden: !alike.length });
  [more.ariaLabel, remove.ariaLabel] = [`Record a take of ${text}`, `Remove ${text}`];
  more.onclick = () => {
    extra = text;
    draw();
    element("toggle", HTMLElement).focus();
    turn(true);
  };
  remove.onclick = async () => {
    if (!(await confirmed(`Remove “${text}” and its takes?`, "Remove"))) return;
    act("DELETE", "/api/phrases", { text }).catch(complain);
  };
  for (const [at, digest] of takes.entries()) {
    const take = part(row, ".takes", HTMLElement).appendChild(fromTemplate("take"));
    part(take, "img", HTMLImageElement).src = `/api/takes/${digest}`;
    Object.assign(part(take, "button", HTMLButtonElement), {
      ariaLabel: `Remove take ${at + 1} of ${text}`,
      onclick: () => act("DELETE", `/api/takes/${digest}`).then(train).catch(complain),
    });
  }
  return row;
}

/** Only the phrases that have changed are drawn again, so that the others keep their state. */
function drawList() {
  const list = element("phrases", HTMLElement);
  for (const [at, phrase] of book.phrases.entries()) {
    const [old, state] = [list.children[at], JSON.stringify(phrase)];
    if (old?.getAttribute("data-state") === state) continue;
    const row = newRow(phrase);
    row.dataset.state = state;
    part(row, "details", HTMLDetailsElement).open = Boolean(old?.querySelector("[open]"));
    if (old) old.replaceWith(row);
    else list.append(row);
  }
  while (list.childElementCount > book.phrases.length) list.lastElementChild?.remove();
}

function nextStep() {
  if (book.problem) return book.problem;
  if (book.training) return "Learning your phrases…";
  if (book.phrases.length < 2) return "Add at least two phrases.";
  if (isRecording) return "";
  const phrase = prompted();
  if (phrase?.alike.length) return "Some phrases look alike. Start recording to add takes of them.";
  return phrase
    ? "Start recording. Five takes of each phrase work well."
    : "All takes are recorded.";
}

function draw() {
  const [phrase, prompt] = [prompted(), element("prompt", HTMLElement)];
  const count = phrase ? `Take ${phrase.takes.length + 1}` : "";
  const counter = element("count", HTMLElement);
  if (
    isRecording &&
    phrase &&
    (prompt.textContent !== phrase.text || counter.textContent !== count)
  ) {
    announce(`${count}: ${phrase.text}`);
  }
  [prompt.textContent, counter.textContent] = isRecording ? [phrase?.text ?? "", count] : ["", ""];
  const sum = (/** @type {(each: Phrase) => number} */ of) =>
    book.phrases.reduce((total, each) => total + of(each), 0);
  Object.assign(element("progress", HTMLProgressElement), {
    max: sum((each) => each.wanted) || 1,
    value: sum((each) => Math.min(each.takes.length, each.wanted)),
  });
  element("studio", HTMLElement).hidden = !isRecording;
  element("redo", HTMLElement).hidden = !(isRecording && lastTake);
  element("talk", HTMLElement).hidden = !book.ready || book.training || isRecording;
  element("next", HTMLElement).textContent = nextStep();
  drawList();
}

/** @param {{framing?: string, mouthing?: string}} event */
async function onEvent({ framing, mouthing }) {
  const phrase = prompted();
  if (framing) showFraming(framing);
  if (!(mouthing && phrase && isRecording)) return;
  extra = "";
  lastTake = (await act("POST", "/api/takes", { phrase: phrase.text, mouthing })).take;
  draw();
  if (!prompted()) turn(false);
}

/** @param {unknown} error */
function onError(error) {
  complain(error);
  turn(false);
}

const turn = toggle(element("toggle", HTMLButtonElement), "Stop recording", async () => {
  if (!prompted()) throw new Error("There is nothing to record. Add a phrase first.");
  const settings = { recognise: false };
  const stop = await startCamera({
    address: "/api/lips",
    settings,
    withSound: false,
    onEvent,
    onError,
  });
  isRecording = true;
  draw();
  element("studio", HTMLElement).scrollIntoView({ block: "center" });
  return async () => {
    [isRecording, extra, lastTake] = [false, "", ""];
    await stop().finally(draw);
    await train();
  };
});

element("new", HTMLFormElement).onsubmit = (event) => {
  const field = element("text", HTMLTextAreaElement);
  event.preventDefault();
  act("POST", "/api/phrases", { text: field.value }).then(() => field.form?.reset(), complain);
};
element("redo", HTMLElement).onclick = () => {
  const take = lastTake;
  extra = book.phrases.find((each) => each.takes.includes(take))?.text ?? "";
  lastTake = "";
  element("toggle", HTMLElement).focus();
  act("DELETE", `/api/takes/${take}`).catch(complain);
};
train().catch(complain);
