/** The menus for a model, its language and its other options. */

import { confirmed, element } from "./shell.js";

const LANGUAGES = `af am ar as az ba be bg bn bo br bs ca cs cy da de el en es et eu fa fi fo fr gl
  gu ha haw he hi hr ht hu hy id is it ja jw ka kk km kn ko la lb ln lo lt lv mg mi mk ml mn mr ms
  mt my ne nl nn no oc pa pl ps pt ro ru sa sd si sk sl sn so sq sr su sv sw ta te tg th tk tl tr
  tt uk ur uz vi yi yo zh`.split(/\s+/);

const model = element("model", HTMLSelectElement);
const language = element("language", HTMLSelectElement);
const lips = element("lips", HTMLSelectElement);
const prompt = element("prompt", HTMLInputElement);
const translate = element("translate", HTMLInputElement);

const names = new Intl.DisplayNames(["en"], { type: "language" });
const options = LANGUAGES.map((code) => new Option(names.of(code), code));
language.append(...options.sort((a, b) => a.text.localeCompare(b.text)));
const given = language.dataset.chosen ?? "";
if (given && !LANGUAGES.includes(given)) language.append(new Option(given, given));
language.value = given;

const isWhisper = () => model.selectedOptions[0].dataset.whisper !== undefined;
model.onchange = () => {
  for (const each of [language, lips, prompt, translate]) each.disabled = !isWhisper();
};
model.dispatchEvent(new Event("change"));

/**
 * Ask before the chosen model is downloaded for the first time, showing its licence.
 * @param {HTMLSelectElement} menu
 */
export async function mayUse(menu) {
  const { dataset } = menu.selectedOptions[0];
  if (!dataset.licence) return true;
  const agreed = await confirmed(`Download ${menu.value}? (${dataset.licence})`, "Download");
  if (agreed) dataset.licence = "";
  return agreed;
}

/** The chosen model and options, or null if the user declines a download. */
export async function chosen() {
  if (!(await mayUse(model))) return null;
  if (!isWhisper()) return { model: model.value };
  if (!(await mayUse(lips))) return null;
  return {
    model: model.value,
    language: language.value || null,
    lips: lips.value || null,
    prompt: prompt.value || null,
    translate: translate.checked,
  };
}
