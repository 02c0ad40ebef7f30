/** The editor's list of speakers, in which each is named once, or merged into another. */

import { element, fromTemplate, part } from "./shell.js";

/** @param {import("./subtitles.js").Subtitles} subtitles */
export function drawSpeakers(subtitles) {
  const list = element("speakers", HTMLElement);
  const labels = subtitles.speakers;
  if (list.dataset.labels !== JSON.stringify(labels)) {
    list.dataset.labels = JSON.stringify(labels);
    list.replaceChildren(...labels.map((label) => newRow(subtitles, label)));
  }
  for (const [at, label] of labels.entries()) {
    const input = part(list.children[at], "input", HTMLInputElement);
    if (input.value !== (subtitles.names[label] ?? "")) input.value = subtitles.names[label] ?? "";
  }
}

/**
 * @param {import("./subtitles.js").Subtitles} subtitles
 * @param {string} label
 */
function newRow(subtitles, label) {
  const row = fromTemplate("speaker-row");
  const [input, menu] = [
    part(row, "input", HTMLInputElement),
    part(row, "select", HTMLSelectElement),
  ];
  const usual = subtitles.usualName(label);
  Object.assign(input, { placeholder: `${usual}: type a name`, ariaLabel: `Name of ${usual}` });
  input.oninput = () => subtitles.edit([{ names: { [label]: input.value } }], `name ${label}`);
  menu.ariaLabel = `Merge ${usual} into another speaker`;
  menu.append(new Option("Merge into…", ""));
  // The menu is filled when it is reached, since a long recording may have hundreds of speakers.
  menu.onfocus = menu.onpointerdown = () => {
    const others = subtitles.speakers.filter((each) => each !== label);
    menu.length = 1;
    menu.append(...others.map((each) => new Option(subtitles.nameOf(each), each)));
  };
  menu.onchange = () => {
    const moved = { speaker: menu.value, speaker_uncertain: false };
    subtitles.edit(
      subtitles.cues.flatMap((cue, at) =>
        cue.speaker === label ? [{ at, remove: 1, insert: [{ ...cue, ...moved }] }] : [],
      ),
    );
  };
  return row;
}
