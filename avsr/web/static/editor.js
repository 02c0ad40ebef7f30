/** The editor: its tools and keys, which act on the selected cue, and its downloads. */

import { accepted, isDoubtful, joined, split } from "./cue.js";
import { CueList } from "./cue-list.js";
import { overlay } from "./player.js";
import { checkedFetch, complain, element, request, tell } from "./shell.js";
import { drawSpeakers } from "./speakers.js";
import { Subtitles } from "./subtitles.js";

const SAVE_STATES = {
  saving: "Saving…",
  saved: "Saved",
  unsaved: "Not saved yet: waiting for the server",
  stale: "Not saved",
};
const { key, name = "" } = element("editor", HTMLElement).dataset;
const address = `/api/videos/${key}`;
const stored = await request("GET", `${address}/document`).catch((error) => {
  complain(error);
  throw error;
});
const subtitles = new Subtitles(address, stored);
const { cues } = subtitles;
const list = new CueList(subtitles);
const video = element("player", HTMLVideoElement);
const speaker = element("speaker", HTMLSelectElement);
const [start, end] = ["start", "end"].map((id) => element(id, HTMLInputElement));
let [selected, isDue] = [-1, false];

const drawOverlay = overlay(subtitles, (index) => {
  list.single("playing", index);
  const isTyping = list.list.contains(document.activeElement);
  if (!video.paused && !isTyping) list.rows[index]?.scrollIntoView({ block: "nearest" });
});

function drawTools() {
  isDue = false;
  selected = Math.min(selected, cues.length - 1);
  const [cue, doubts] = [cues[selected], cues.filter(isDoubtful).length];
  element("undo", HTMLElement).ariaDisabled = String(!subtitles.undoable.length);
  element("redo", HTMLElement).ariaDisabled = String(!subtitles.redoable.length);
  element("doubts", HTMLElement).textContent = doubts ? `${doubts} to check` : "Nothing to check";
  element("selected", HTMLFieldSetElement).disabled = !cue;
  const options = subtitles.speakers.map((label) => new Option(subtitles.nameOf(label), label));
  speaker.replaceChildren(...options, new Option("Somebody else", ""));
  speaker.value = cue?.speaker ?? "";
  [start.value, end.value] = cue ? [cue.start.toFixed(2), cue.end.toFixed(2)] : ["", ""];
  list.single("chosen", selected);
  drawSpeakers(subtitles);
  drawOverlay();
}

/**
 * Replace cues from the selected one on.
 * @param {number} remove
 * @param {import("./cue.js").Cue[]} insert
 */
function replace(remove, insert, group = "") {
  subtitles.edit([{ at: selected, remove, insert }], group);
}

/** @param {number} index */
function goTo(index) {
  const text = list.textOf(index);
  text.scrollIntoView({ block: "center" });
  text.focus();
  video.currentTime = cues[index].start;
}

function splitAtCursor() {
  const halves = split(cues[selected], list.cursor(selected));
  if (!halves) return tell("Put the cursor between two words, and split again.");
  replace(1, halves);
  list.textOf(selected + 1).focus();
}

function goToNextDoubt() {
  const later = cues.findIndex((cue, index) => index > selected && isDoubtful(cue));
  const index = later < 0 ? cues.findIndex(isDoubtful) : later;
  if (index < 0) return tell("Nothing is left to check.");
  goTo(index);
  const mark = list.rows[index].querySelector("mark");
  if (mark) getSelection()?.selectAllChildren(mark);
}

function changeTimes() {
  const times = { start: start.valueAsNumber, end: end.valueAsNumber };
  if (times.start >= 0 && times.start < times.end && times.end <= subtitles.details.duration + 1) {
    return replace(1, [{ ...cues[selected], ...times, edited_times: true }]);
  }
  complain("A subtitle must end after it starts, and within the video.");
  drawTools();
}

function addCue() {
  const time = video.currentTime;
  selected = cues.findLastIndex((cue) => cue.start <= time) + 1;
  const label = (cues[selected - 1] ?? cues[0])?.speaker ?? "1";
  replace(0, [{ speaker: label, start: time, end: time + 2, text: "", words: [] }]);
  list.textOf(selected).focus();
}

/** @param {string} kind */
async function download(kind) {
  const isOn = (/** @type {string} */ id) => element(id, HTMLInputElement).checked;
  const options = new URLSearchParams({
    labels: isOn("with-labels") ? "" : "off",
    marks: isOn("with-marks") ? "" : "off",
  });
  const isSaved = await subtitles.save();
  const response = await checkedFetch(`${address}/subtitles.${kind}?${options}`);
  if (!isSaved) throw new Error("Your last edits are not saved, so the file would lack them.");
  const href = URL.createObjectURL(
    new Blob([await response.blob()], { type: "application/x-subtitles" }),
  );
  const file = `${name.replace(/\.[^.]*$/, "")}.${kind}`;
  Object.assign(document.createElement("a"), { href, download: file }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

subtitles.onChange = (change) => {
  list.update(change);
  if (!isDue) queueMicrotask(drawTools); // once, however many changes an edit has
  isDue = true;
};
subtitles.onSave = (state) => {
  element("saved", HTMLElement).textContent = SAVE_STATES[state];
  if (state === "stale")
    complain("These subtitles were changed in another window. Reload this one.");
};

list.list.addEventListener("focusin", (event) => {
  selected = list.indexOf(event.target);
  drawTools();
});
list.list.addEventListener("input", () => {
  const text = list.textOf(selected).textContent ?? "";
  replace(1, [{ ...cues[selected], text, uncertain: false }], `text ${selected}`);
});
list.list.onclick = (event) => {
  if (!(event.target instanceof HTMLButtonElement)) return;
  goTo(list.indexOf(event.target));
  video.play().catch(() => {}); // it is rejected if the video is paused again at once
};
list.list.onkeydown = (event) => {
  if (event.key !== "Enter" || event.isComposing) return;
  event.preventDefault();
  splitAtCursor();
};
document.onkeydown = (event) => {
  const letter = event.ctrlKey || event.metaKey ? event.key.toLowerCase() : "";
  if (event.key === "F8") goToNextDoubt();
  else if (letter === "y" || (letter === "z" && event.shiftKey)) subtitles.redo();
  else if (letter === "z") subtitles.undo();
  else return;
  event.preventDefault();
};

/** @type {Record<string, () => void>} */
const buttons = {
  undo: () => subtitles.undo(),
  redo: () => subtitles.redo(),
  "next-doubt": goToNextDoubt,
  split: splitAtCursor,
  join: () => cues[selected + 1] && replace(2, [joined(cues[selected], cues[selected + 1])]),
  accept: () => {
    replace(1, [accepted(cues[selected])]);
    list.draw(selected, true);
  },
  remove: () => replace(1, []),
  add: addCue,
};
for (const [id, action] of Object.entries(buttons)) element(id, HTMLElement).onclick = action;
element("split", HTMLElement).onpointerdown = (event) => event.preventDefault(); // keeps the cursor
start.onchange = end.onchange = changeTimes;
speaker.onchange = () => {
  const numbers = [...subtitles.speakers, ...Object.keys(subtitles.names)].map(Number);
  const label = speaker.value || String(Math.max(0, ...numbers.filter(Number.isInteger)) + 1);
  replace(1, [{ ...cues[selected], speaker: label, speaker_uncertain: false }]);
};
for (const button of document.querySelectorAll("button.download")) {
  button.addEventListener("click", () =>
    download(button.getAttribute("value") ?? "").catch(complain),
  );
}
for (const textContent of subtitles.details.warnings) {
  const notice = Object.assign(document.createElement("p"), { className: "notice", textContent });
  element("warnings", HTMLElement).append(notice);
}
drawTools();
subtitles.save();
