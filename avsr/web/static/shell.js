/** What every part of the page uses: typed elements, requests to the server, and messages. */

const TOAST_MS = 5000;
const SERVER_GONE = "The server does not answer. Check that avsr serve is still running.";

/**
 * The first element under `root` that matches `selector`, which must be of the given type.
 * @template {Element} T
 * @param {ParentNode} root
 * @param {string} selector
 * @param {new () => T} type
 * @returns {T}
 */
export function part(root, selector, type) {
  const found = root.querySelector(selector);
  if (!(found instanceof type)) throw new TypeError(`${selector} is not an ${type.name}`);
  return found;
}

/**
 * The element with this id, which must be of the given type.
 * @template {Element} T
 * @param {string} id
 * @param {new () => T} type
 * @returns {T}
 */
export function element(id, type) {
  return part(document, `#${id}`, type);
}

/**
 * A copy of the first element in the `<template>` with this id.
 * @param {string} id
 */
export function fromTemplate(id) {
  return document.importNode(
    part(element(id, HTMLTemplateElement).content, "*", HTMLElement),
    true,
  );
}

/** A failed request, with a message that is fit to show. */
export class RequestError extends Error {
  /**
   * @param {number} status The HTTP status, or 0 if the server did not answer.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * Like `fetch`, but any failure becomes a `RequestError`.
 * @param {string} address
 * @param {RequestInit} [options]
 */
export async function checkedFetch(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new RequestError(0, SERVER_GONE);
  });
  if (response.ok) return response;
  const answer = await response.json().catch(() => ({ error: response.statusText }));
  throw new RequestError(response.status, answer.error);
}

/**
 * Send `body` as it is if it is a file, and otherwise as JSON. Returns the JSON answer, if any.
 * @param {string} method
 * @param {string} address
 * @param {unknown} [body]
 * @returns {Promise<any>}
 */
export async function request(method, address, body) {
  const content =
    body === undefined || body instanceof Blob
      ? { body }
      : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  const response = await checkedFetch(address, { method, ...content });
  const text = await response.text().catch(() => {
    throw new RequestError(0, SERVER_GONE);
  });
  return text ? JSON.parse(text) : null;
}

/** @param {string} text */
function toast(text) {
  return Object.assign(document.createElement("p"), {
    className: "toast",
    dir: "auto",
    textContent: text,
  });
}

/**
 * Show a message for a few seconds.
 * @param {string} text
 */
export function tell(text) {
  const message = toast(text);
  element("toast-status", HTMLElement).replaceChildren(message);
  setTimeout(() => message.remove(), TOAST_MS);
}

/**
 * Show an error until it is dismissed or another takes its place.
 * @param {unknown} error An `Error` or a text.
 */
export function complain(error) {
  const message = toast(error instanceof Error ? error.message : String(error));
  const dismiss = Object.assign(document.createElement("button"), { textContent: "Dismiss" });
  dismiss.onclick = () => message.remove();
  message.append(dismiss);
  element("toast-alert", HTMLElement).replaceChildren(message);
}

/**
 * Have a screen reader say something that the page already shows in another way.
 * @param {string} text
 */
export function announce(text) {
  element("announcement", HTMLElement).textContent = text;
}

/**
 * Ask before an action that cannot be undone. `action` is the label of the button that agrees.
 * @param {string} question
 * @param {string} action
 * @returns {Promise<boolean>}
 */
export function confirmed(question, action) {
  const dialog = element("confirmation", HTMLDialogElement);
  element("confirmation-question", HTMLElement).textContent = question;
  element("confirmation-yes", HTMLElement).textContent = action;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes");
  });
}

/**
 * A time such as 1:05 or 1:02:03, with `decimals` digits after the seconds.
 * @param {number} seconds
 */
export function clock(seconds, decimals = 0) {
  const units = decimals ? Math.round(seconds * 10 ** decimals) : Math.floor(seconds);
  const whole = Math.floor(units / 10 ** decimals);
  const [hours, minutes] = [Math.floor(whole / 3600), Math.floor(whole / 60) % 60];
  const padded = (/** @type {number} */ value, digits = 2) => String(value).padStart(digits, "0");
  const fraction = decimals ? `.${padded(units % 10 ** decimals, decimals)}` : "";
  return `${hours ? `${hours}:${padded(minutes)}` : minutes}:${padded(whole % 60)}${fraction}`;
}
