/** A cue, which is one row of the editor, and the ways to change one. Cues are never mutated. */

/**
 * @typedef {{word: string, start: number, end: number, confidence: number}} Word
 * @typedef {object} Cue
 * @property {string} speaker
 * @property {number} start
 * @property {number} end
 * @property {string} text
 * @property {Word[]} words As they were recognised; the server fits them to an edited text.
 * @property {boolean} [uncertain]
 * @property {boolean} [speaker_uncertain]
 * @property {boolean} [edited_times]
 * @property {string} [reason] Why this speech has no words.
 */

const DOUBTFUL = 0.5; // a word of lower confidence stands out
const UNSPACED =
  /[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Thai}\u3000-\u303f\uff00-\uff60]$/u;

/**
 * Where each of the recognised words is in the text, for those that are still there.
 * @param {Cue} cue
 */
function placedWords({ text, words }) {
  let from = 0;
  return words.flatMap((word) => {
    const at = text.indexOf(word.word, from);
    if (at < 0) return [];
    from = at + word.word.length;
    return [{ word, at, end: from }];
  });
}

/**
 * The ranges of the text that should be checked.
 * @param {Cue} cue
 */
export function doubtfulRanges(cue) {
  if (cue.uncertain && cue.text) return [{ at: 0, end: cue.text.length }];
  return placedWords(cue).filter(({ word }) => word.confidence < DOUBTFUL);
}

/** @param {Cue} cue */
export function isDoubtful(cue) {
  return Boolean(cue.speaker_uncertain || !cue.text || doubtfulRanges(cue).length);
}

/**
 * @param {Cue} cue
 * @returns {Cue}
 */
export function accepted(cue) {
  const words = cue.words.map((word) => ({ ...word, confidence: 1 }));
  return { ...cue, words, uncertain: false, speaker_uncertain: false };
}

/**
 * The two cues on either side of a place in the text, or null if one would be empty.
 * @param {Cue} cue
 * @param {number} place
 * @returns {Cue[] | null}
 */
export function split(cue, place) {
  const [before, after] = [cue.text.slice(0, place).trim(), cue.text.slice(place).trim()];
  if (!before || !after) return null;
  const next = placedWords(cue).find(({ at }) => at === cue.text.indexOf(after, place));
  const guess = cue.start + ((cue.end - cue.start) * place) / cue.text.length;
  const start = next?.word.start ?? guess;
  const time = cue.start < start && start < cue.end ? start : guess;
  const count = cue.words.filter((word) => word.start + word.end < 2 * time).length;
  const both = { ...cue, edited_times: true };
  return [
    { ...both, text: before, end: time, words: cue.words.slice(0, count) },
    { ...both, text: after, start: time, words: cue.words.slice(count) },
  ];
}

/**
 * @param {Cue} first
 * @param {Cue} second
 * @returns {Cue}
 */
export function joined(first, second) {
  return {
    ...first,
    start: Math.min(first.start, second.start),
    end: Math.max(first.end, second.end),
    text: [first.text, second.text].join(UNSPACED.test(first.text) ? "" : " ").trim(),
    words: [...first.words, ...second.words],
    uncertain: first.uncertain || second.uncertain,
    edited_times: true,
  };
}
