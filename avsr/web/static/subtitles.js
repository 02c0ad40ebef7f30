/**
 * The subtitles that are being edited, with undo. Each edit is sent to the server at once, and is
 * kept in the browser until the server has it, so that neither a reload nor a restart loses it.
 */

import { RequestError, request } from "./shell.js";

/**
 * @typedef {import("./cue.js").Cue} Cue
 * @typedef {{at?: number, remove?: number, insert?: Cue[], names?: Record<string, string>}} Change
 * @typedef {{number: number, mark: string, changes: Change[]}} Edit
 */

const RETRY_MS = 1500;

export class Subtitles {
  /** @type {(change: Change) => void} Called after each change. */
  onChange = () => {};
  /** @type {(state: "saving" | "saved" | "unsaved" | "stale") => void} */
  onSave = () => {};
  /** @type {Change[][]} */
  undoable = [];
  /** @type {Change[][]} */
  redoable = [];
  /** @type {Edit[]} */
  #unsent = [];
  #sending = Promise.resolve();
  #group = "";
  #retry = 0;

  /**
   * @param {string} address
   * @param {{cues: Cue[], names: Record<string, string>, edits: number, details: any}} stored
   */
  constructor(address, { cues, names, edits, details }) {
    this.address = address;
    this.cues = cues;
    this.names = names;
    this.edits = edits;
    /** @type {{warnings: string[], duration: number}} */
    this.details = details;
    for (const edit of JSON.parse(localStorage.getItem(address) ?? "[]")) {
      if (edit.number !== this.edits) continue;
      this.#apply(edit.changes);
      this.#unsent.push(edit);
      this.edits++;
    }
  }

  /** @param {string} label */
  nameOf(label) {
    return this.names[label]?.trim() || this.usualName(label);
  }

  /** @param {string} label */
  usualName(label) {
    return /^\d+$/.test(label) ? `Speaker ${label}` : label.replace(/^o/, "O");
  }

  /** The labels of those who speak, in order of their first cue. */
  get speakers() {
    return [...new Set(this.cues.map((cue) => cue.speaker))];
  }

  /**
   * @param {Change[]} changes
   * @param {string} [group] Consecutive edits of one group, such as typing, are undone together.
   */
  edit(changes, group = "") {
    const inverse = this.#commit(changes);
    if (!group || group !== this.#group) this.undoable.push(inverse);
    [this.redoable, this.#group] = [[], group];
  }

  undo() {
    this.#move(this.undoable, this.redoable);
  }

  redo() {
    this.#move(this.redoable, this.undoable);
  }

  /** Send whatever the server lacks, and say whether it now has everything. */
  async save() {
    this.#sending = this.#sending.then(() => this.#send());
    await this.#sending;
    return this.#unsent.length === 0;
  }

  /**
   * @param {Change[][]} from
   * @param {Change[][]} to
   */
  #move(from, to) {
    const changes = from.pop();
    if (changes) to.push(this.#commit(changes));
    this.#group = "";
  }

  /** @param {Change[]} changes */
  #commit(changes) {
    const inverse = this.#apply(changes);
    this.#unsent.push({ number: this.edits++, mark: Math.random().toString(36), changes });
    this.onSave("saving");
    this.save();
    this.#remember();
    return inverse;
  }

  /**
   * @param {Change[]} changes
   * @returns {Change[]} Those that undo them.
   */
  #apply(changes) {
    const inverse = changes.map((change) => {
      const { at = 0, remove = 0, insert = [], names = {} } = change;
      const before = Object.keys(names).map((label) => [label, this.names[label] ?? ""]);
      const removed = this.cues.splice(at, remove, ...insert);
      Object.assign(this.names, names);
      this.onChange(change);
      return { at, remove: insert.length, insert: removed, names: Object.fromEntries(before) };
    });
    return inverse.reverse();
  }

  #remember() {
    try {
      if (this.#unsent.length) localStorage.setItem(this.address, JSON.stringify(this.#unsent));
      else localStorage.removeItem(this.address);
    } catch {
      this.onSave("unsaved"); // the browser's store is full, so only the server can keep them
    }
  }

  async #send() {
    try {
      for (; this.#unsent.length; this.#unsent.shift()) {
        await request("POST", `${this.address}/edits`, this.#unsent[0]);
      }
      this.onSave("saved");
    } catch (error) {
      const isStale = error instanceof RequestError && [404, 409].includes(error.status);
      this.onSave(isStale ? "stale" : "unsaved");
      if (isStale) return localStorage.removeItem(this.address);
      clearTimeout(this.#retry);
      this.#retry = setTimeout(() => this.save(), RETRY_MS);
    }
    this.#remember();
  }
}
