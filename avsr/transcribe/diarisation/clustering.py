"""Groups a recording's phrases and faces into people.

The items are the P phrases, in order of time, and then the faces. A grouping is better the more
evidence its people hold: phrases that share a voice, faces that look alike, a face whose lips say a
phrase, and neighbouring phrases with no sign of a change between them. Agglomerative clustering
alternates with a Viterbi search that gives each phrase to a person again. All evidence is in nats.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import softmax

from avsr.face.synchrony import viterbi
from avsr.transcribe.diarisation.voices import Voices

_BLOCK = 200  # phrases that join the people at a time, which keeps the cost linear in the length
_MOST_PEOPLE = 300  # of the earlier blocks, only those heard or seen most recently are candidates
_ROUNDS = 3
_NEW_SPEAKER = 1.0  # the cost of one more person who speaks
_UNSEEN_SPEAKER = 1.5  # the further cost if that person is none of the faces in the picture
IMPOSSIBLE = -1e6  # the link between two faces that were seen together


@dataclass(frozen=True)
class Evidence:
    """What is known about the items. Rows of statistics are zero for items of the other kind."""

    change: np.ndarray  # (P,) the log odds that a phrase has another speaker than the one before
    times: np.ndarray  # (items,) the frame at which each begins
    links: csr_array  # (items, items), symmetric: the evidence for the same person, from the lips
    voice: np.ndarray  # (items, D) see `Voices.statistics`
    face: np.ndarray  # (items, D) see `Faces.statistics`
    voices: Voices
    same_face: Callable[[np.ndarray, np.ndarray], np.ndarray]


def find_people(evidence: Evidence, speakers: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Each item's person, as any number, and the probability that each phrase's person is right.

    `speakers` is the number of people who speak, if that is known.
    """
    phrases, items = len(evidence.change), np.arange(len(evidence.times))
    people, confidence = np.full(len(items), -1), np.ones(phrases)
    order = np.argsort(evidence.times, kind="stable")
    blocks = np.array_split(order, 1 + len(order) // _BLOCK) if len(order) else []
    for block in blocks:
        own_phrases, own_faces = np.sort(block[block < phrases]), block[block >= phrases]
        people[block] = people.max() + 1 + np.arange(len(block))
        for _ in range(_ROUNDS):
            _merge(evidence, people, speakers)
            _reassign(evidence, people, own_phrases, may_speak=speakers is None)
            # Faces are matched again, as the lips say more about whole voices than single phrases.
            people[own_faces] = people.max() + 1 + np.arange(len(own_faces))
        _merge(evidence, people, speakers)
    for block in blocks:
        own_phrases = np.sort(block[block < phrases])
        if len(blocks) > 1:  # an early phrase may belong to a person who was found later
            _reassign(evidence, people, own_phrases, may_speak=False)
        confidence[own_phrases] = _confidence(evidence, people, own_phrases)
    return people, confidence


def _members(evidence: Evidence, people: np.ndarray, now: float) -> tuple[np.ndarray, csr_array]:
    """The numbers of the people nearest to frame `now`, and their (people, items) membership."""
    known = np.flatnonzero(people >= 0)
    nearest = people[known[np.argsort(abs(evidence.times[known] - now), kind="stable")]]
    numbers, ranks = np.unique(nearest, return_index=True)
    numbers = np.sort(numbers[np.argsort(ranks)[: _BLOCK + _MOST_PEOPLE]])
    items = np.flatnonzero(np.isin(people, numbers))
    where = numbers.searchsorted(people[items]), items
    return numbers, csr_array((np.ones(len(items), np.float32), where), (len(numbers), len(people)))


def _merge(evidence: Evidence, people: np.ndarray, speakers: int | None) -> None:
    """Join the two people with the most evidence in common, for as long as any pair has some."""
    numbers, members = _members(evidence, people, evidence.times[people >= 0].max())
    phrases = len(evidence.change)
    voice, face = members @ evidence.voice, members @ evidence.face
    counts, seen = members[:, :phrases].sum(axis=1), members[:, phrases:].sum(axis=1) > 0
    speaks = counts > 0
    links, shown = (
        (members @ x @ members.T).toarray() for x in (evidence.links, evidence.links != 0)
    )
    # For each two people: how often one follows the other, and the total cost of those changes.
    earlier, later = members[:, :phrases][:, :-1], members[:, :phrases][:, 1:]
    changes, costs = (((earlier * x) @ later.T).toarray() for x in (1, -evidence.change[1:]))
    changes, costs = changes + changes.T, costs + costs.T

    def gains_of(rows: list[int] | slice) -> np.ndarray:
        # A voice with no face is most likely that of a face that is there for most of its phrases.
        needed = np.where(speaks & ~seen, counts / 2, np.inf)
        finds_face = shown[rows] > np.minimum.outer(needed[rows], needed)
        return (
            links[rows]
            # In a long dialogue the changes are many, and that is no sign of a single speaker.
            + costs[rows] / np.maximum(changes[rows] / 2, 1)
            + _UNSEEN_SPEAKER * finds_face
            + evidence.voices.same_voice(voice[rows], voice)
            + evidence.same_face(face[rows], face)
            + _NEW_SPEAKER * np.outer(speaks[rows], speaks)
        )

    gains, alive = gains_of(slice(None)), np.ones(len(numbers), bool)
    np.fill_diagonal(gains, -np.inf)
    while True:
        options, floor = gains, 0.0
        if speakers:
            both_speak = np.outer(speaks, speaks)
            if speaks.sum() <= speakers:
                options = np.where(both_speak, -np.inf, gains)
            elif gains.max() <= 0:
                options, floor = np.where(both_speak, gains, -np.inf), -np.inf
        kept, gone = np.unravel_index(options.argmax(), options.shape)
        if options[kept, gone] <= floor:
            return
        people[people == numbers[gone]] = numbers[kept]
        pairwise = links, shown, changes, costs
        for array in (voice, face, counts, speaks, seen, *pairwise, *(x.T for x in pairwise)):
            array[kept] += array[gone]
        alive[gone] = speaks[gone] = False
        gains[kept] = gains[:, kept] = np.where(alive, gains_of([int(kept)])[0], -np.inf)
        gains[gone] = gains[:, gone] = gains[kept, kept] = -np.inf


def _scores(
    evidence: Evidence, people: np.ndarray, groups: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The (groups, people) evidence that each group of phrases is a person's, apart from itself.

    The phrases of a group have the same person. The people's numbers, and whether they speak, are
    returned too.
    """
    numbers, members = _members(evidence, people, np.median(evidence.times[np.hstack(groups)]))
    rows = np.arange(len(groups))
    own = numbers.searchsorted([people[each[0]] for each in groups]).clip(max=len(numbers) - 1)
    voice, theirs = np.array([evidence.voice[x].sum(0) for x in groups]), members @ evidence.voice
    scores = evidence.voices.same_voice(voice, theirs)
    scores[rows, own] = evidence.voices.same_voice(voice, theirs[own] - voice, paired=True)
    counts = members[:, : len(evidence.change)].sum(axis=1)
    others = np.tile(counts, (len(groups), 1))
    others[rows, own] -= [len(each) for each in groups]
    lips = (evidence.links[np.hstack(groups)] @ members.T).toarray()
    lips = np.add.reduceat(lips, np.cumsum([0, *map(len, groups[:-1])]))
    return scores + lips + _NEW_SPEAKER * (others > 0), numbers, counts > 0


def _reassign(evidence: Evidence, people: np.ndarray, phrases: np.ndarray, may_speak: bool) -> None:
    """Give each of consecutive `phrases` to its likeliest person, or with `may_speak` any face."""
    if not len(phrases):
        return
    scores, numbers, speaks = _scores(evidence, people, list(phrases[:, None]))
    scores[:, ~(speaks | may_speak)] = IMPOSSIBLE
    if phrases[0]:
        scores[0] -= evidence.change[phrases[0]] * (numbers == people[phrases[0] - 1])
    # Of people who are equally likely, as when there is no evidence, a phrase keeps its own.
    scores += 1e-3 * (numbers == people[phrases, None])
    path = viterbi(scores, -evidence.change[phrases], np.zeros(len(numbers)))
    people[phrases] = numbers[path]


def _confidence(evidence: Evidence, people: np.ndarray, phrases: np.ndarray) -> np.ndarray:
    """The probability of each phrase's person: the lower of its own and that of its whole turn."""
    if not len(phrases):
        return np.zeros(0)
    turns = np.split(phrases, np.flatnonzero(np.diff(people[phrases])) + 1)
    estimates = []
    for groups in (turns, list(phrases[:, None])):
        scores, numbers, _ = _scores(evidence, people, groups)
        for row, group in zip(scores, groups, strict=True):
            for gap, neighbour in ((group[0], group[0] - 1), (group[-1] + 1,) * 2):
                if 0 < gap < len(evidence.change):
                    row -= evidence.change[gap] * (numbers == people[neighbour])
        own = numbers == people[[each[0] for each in groups], None]
        probabilities = (softmax(scores, axis=1) * own).sum(1)
        estimates.append(np.repeat(probabilities, [len(each) for each in groups]))
    return np.minimum(*estimates)
