/** Use by a single switch: the focus moves from button to button, and the switch presses one. */

import { element } from "./shell.js";

const menu = element("scanning", HTMLSelectElement);
let timer = 0;

const targets = () =>
  [...document.querySelectorAll("[data-scan]")].filter(
    (each) => each instanceof HTMLButtonElement && each.checkVisibility(),
  );

function step() {
  if (document.activeElement instanceof HTMLSelectElement) return; // a helper is using a menu
  const buttons = targets();
  const at = buttons.indexOf(document.activeElement ?? menu);
  const next = buttons[(at + 1) % buttons.length];
  if (next instanceof HTMLElement) next.focus();
}

/** Start the timer again, so that a button which has just been focused gets its full time. */
export function restartScanning() {
  const seconds = Number(menu.value);
  clearInterval(timer);
  if (seconds) timer = setInterval(step, 1000 * seconds);
  document.body.classList.toggle("scanning", seconds > 0);
}

/**
 * Whether the node is a control that keeps its own meaning while scanning.
 * @param {EventTarget | null} node
 */
const isControl = (node) => node instanceof Element && node.closest("a, select, label, .toast");

// Some switches click wherever the pointer happens to be.
for (const type of ["mousedown", "click"]) {
  document.addEventListener(
    type,
    (event) => {
      const [focused, isPointer] = [
        document.activeElement,
        /** @type {MouseEvent} */ (event).detail,
      ];
      if (!Number(menu.value) || !isPointer || isControl(event.target)) return;
      event.preventDefault();
      event.stopPropagation();
      if (type === "click" && focused instanceof HTMLButtonElement) focused.click();
    },
    true,
  );
}
menu.value = localStorage.getItem("scanning") ?? "0";
menu.onchange = () => {
  localStorage.setItem("scanning", menu.value);
  menu.blur();
  restartScanning();
};
restartScanning();
