/** The rows of the editor. Only the rows that an edit touches are drawn again. */

import { doubtfulRanges } from "./cue.js";
import { clock, element, fromTemplate, part } from "./shell.js";

export class CueList {
  list = element("cues", HTMLElement);
  /** @type {HTMLElement[]} */
  rows = [];

  /** @param {import("./subtitles.js").Subtitles} subtitles */
  constructor(subtitles) {
    this.subtitles = subtitles;
    this.update({ insert: subtitles.cues });
  }

  /** @param {import("./subtitles.js").Change} change */
  update({ at = 0, remove = 0, insert = [], names = {} }) {
    const kept = Math.min(remove, insert.length);
    const added = insert.slice(kept).map(() => fromTemplate("cue"));
    for (const row of this.rows.splice(at + kept, remove - kept, ...added)) row.remove();
    const following = this.rows[at + insert.length] ?? null;
    for (const row of added) this.list.insertBefore(row, following);
    for (let index = at; index < at + insert.length; index++) this.draw(index);
    if (Object.keys(names).length) {
      for (const [index, cue] of this.subtitles.cues.entries()) {
        if (cue.speaker in names) this.draw(index);
      }
    }
  }

  /**
   * @param {number} index
   * @param {boolean} [marksToo] Draw the marks even while the row is being typed in.
   */
  draw(index, marksToo = false) {
    const [cue, row, text] = [this.subtitles.cues[index], this.rows[index], this.textOf(index)];
    const [name, time] = [this.subtitles.nameOf(cue.speaker), clock(cue.start, 1)];
    const speaker = part(row, ".speaker", HTMLElement);
    part(row, ".time", HTMLElement).textContent = time;
    speaker.textContent = cue.speaker_uncertain ? `${name}?` : name;
    speaker.classList.toggle("doubtful", Boolean(cue.speaker_uncertain));
    text.ariaLabel = `${time}, ${speaker.textContent}`;
    // Drawing the text again would move the cursor.
    if (!marksToo && text === document.activeElement && text.textContent === cue.text) return;
    let done = 0;
    const pieces = doubtfulRanges(cue).flatMap(({ at, end }) => {
      const [plain, mark] = [cue.text.slice(done, at), document.createElement("mark")];
      mark.textContent = cue.text.slice(at, end);
      done = end;
      return [plain, mark];
    });
    text.replaceChildren(...[...pieces, cue.text.slice(done)].filter(Boolean));
  }

  /** @param {number} index */
  textOf(index) {
    return part(this.rows[index], ".text", HTMLElement);
  }

  /**
   * The index of the row that holds a node, or -1.
   * @param {EventTarget | null} node
   */
  indexOf(node) {
    const row = node instanceof Element && node.closest("li");
    return row ? this.rows.indexOf(row) : -1;
  }

  /**
   * Give a class to one row alone.
   * @param {string} name
   * @param {number} index
   */
  single(name, index) {
    this.list.querySelector(`.${name}`)?.classList.remove(name);
    this.rows[index]?.classList.add(name);
  }

  /**
   * The place of the cursor in a row's text.
   * @param {number} index
   */
  cursor(index) {
    const [selection, range, text] = [getSelection(), new Range(), this.textOf(index)];
    if (!selection?.focusNode || !text.contains(selection.focusNode)) return 0;
    range.selectNodeContents(text);
    range.setEnd(selection.focusNode, selection.focusOffset);
    return range.toString().length;
  }
}
