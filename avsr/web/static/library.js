/** The start page: adding videos, and the list of those that are stored. */

import { chosen, mayUse } from "./choice.js";
import { enableRecording } from "./recorder.js";
import {
  announce,
  clock,
  complain,
  confirmed,
  element,
  fromTemplate,
  part,
  request,
  tell,
} from "./shell.js";

/**
 * @typedef {object} Video
 * @property {string} key
 * @property {string} name
 * @property {"waiting" | "done" | "cancelled" | "failed" | "silent"} state
 * @property {string} error
 * @property {number} seconds
 * @property {string} [stage] Only the video that is being read has one.
 * @property {number} [share]
 */

const REFRESH_MS = 700;
const STATES = { waiting: "Waiting", cancelled: "Cancelled", failed: "Failed", silent: "No sound" };
const list = element("videos", HTMLElement);
const drop = element("drop", HTMLElement);
const files = element("files", HTMLInputElement);
/** @type {Map<string, HTMLElement>} Rows are updated in place, so that they keep the focus. */
const rows = new Map();
let [timer, uploads] = [0, 0];

/**
 * Make a request, and then show its effect or its failure.
 * @param {Parameters<typeof request>} details
 */
async function act(...details) {
  await request(...details)
    .then(refresh)
    .catch(complain);
}

/** @param {Video} video */
function newRow({ key, name }) {
  const [row, address] = [fromTemplate("video"), `/api/videos/${key}`];
  const menu = part(row, "select", HTMLSelectElement);
  part(row, ".name", HTMLElement).textContent = name;
  /** @type {Record<string, () => Promise<void>>} */
  const actions = {
    ".cancel": () => act("POST", `${address}/cancel`),
    ".retry": async () => {
      const choice = await chosen();
      if (choice) await act("POST", `${address}/start`, choice);
    },
    ".read-lips": async () => {
      if (await mayUse(menu)) await act("POST", `${address}/start`, { model: menu.value });
    },
    ".delete": async () => {
      if (await confirmed(`Delete ${name} and its subtitles?`, "Delete")) act("DELETE", address);
    },
  };
  for (const [selector, action] of Object.entries(actions)) {
    const button = part(row, selector, HTMLButtonElement);
    Object.assign(button, { onclick: action, ariaLabel: `${button.textContent}: ${name}` });
  }
  rows.set(key, row);
  list.prepend(row);
  return row;
}

/** @param {Video} video */
function show(video) {
  const { key, name, state, stage, share = 0, error, seconds } = video;
  const row = rows.get(key) ?? newRow(video);
  const description = state === "done" ? clock(seconds) : STATES[state];
  const progress = stage && `${stage}, ${Math.round(100 * share)}%`;
  part(row, ".state", HTMLElement).textContent = progress || description;
  part(row, "progress", HTMLProgressElement).value = share;
  part(row, ".error", HTMLElement).textContent = error;
  if (state === "done") part(row, ".name", HTMLAnchorElement).href = `/videos/${key}`;
  const shown = {
    progress: stage,
    ".error": error,
    ".cancel": state === "waiting",
    ".retry": state === "cancelled" || state === "failed",
    ".silent": state === "silent",
  };
  for (const [selector, isShown] of Object.entries(shown)) {
    part(row, selector, HTMLElement).hidden = !isShown;
  }
  if (row.dataset.state === "waiting" && state !== "waiting") {
    announce(`${name}: ${state === "done" ? "the subtitles are ready" : description}`);
  }
  row.dataset.state = state;
}

async function refresh() {
  /** @type {{videos: Video[], bytes: number}} */
  const { videos, bytes } = await request("GET", "/api/videos");
  for (const video of videos.toReversed()) show(video);
  for (const [key, row] of rows) {
    if (!videos.some((video) => video.key === key) && rows.delete(key)) row.remove();
  }
  element("no-videos", HTMLElement).hidden = videos.length > 0;
  element("delete-all", HTMLElement).hidden = videos.length === 0;
  element("used", HTMLElement).textContent = String(Math.ceil(bytes / 2 ** 20));
  clearTimeout(timer);
  if (videos.some((video) => video.state === "waiting")) {
    timer = setTimeout(() => refresh().catch(complain), REFRESH_MS);
  }
}

/** @param {File[]} added */
async function upload(added) {
  const choice = JSON.stringify(await chosen());
  const most = Number(drop.dataset.most);
  for (const file of choice === "null" ? [] : added) {
    if (file.size > most) {
      const limit = `the limit of ${Math.floor(most / 2 ** 20)} MB`;
      complain(`${file.name}: is over ${limit}; use avsr transcribe, or raise --max-upload`);
      continue;
    }
    tell(`Adding ${file.name}`);
    uploads++;
    await act("PUT", `/api/videos?${new URLSearchParams({ name: file.name, choice })}`, file);
    uploads--;
  }
}

element("choose", HTMLElement).onclick = () => files.click();
files.onchange = () => {
  upload([...(files.files ?? [])]);
  files.value = "";
};
element("delete-all", HTMLElement).onclick = async () => {
  const question = "Delete all of the stored videos and their subtitles?";
  if (await confirmed(question, "Delete all")) act("DELETE", "/api/videos");
};
document.ondragover = (event) => {
  event.preventDefault();
  drop.classList.add("over");
};
document.ondragleave = () => drop.classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  drop.classList.remove("over");
  upload([...(event.dataTransfer?.files ?? [])]);
};
window.onbeforeunload = (event) => {
  if (uploads) event.preventDefault();
};
window.onpageshow = () => refresh().catch(complain);
enableRecording((recording) => upload([recording]));
