"""A made-up `--out` folder, as stages 0 to 4 leave it."""

import json
import random
from itertools import product

import numpy as np

from avsr.data.archive import write_archive
from avsr.data.manifest import Manifest, Published, Split
from avsr.data.table import write_table
from avsr.face.spec import CropSpec
from avsr.io.cache import Cached
from avsr.recipe.layout import Decoding, Layout

SLOTS = {
    "command": ["bin", "lay", "place", "set"],
    "colour": ["blue", "green", "red", "white"],
    "preposition": ["at", "by", "in", "with"],
    "letter": list("abcdefghijklmnopqrstuvxyz"),
    "digit": ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"],
    "adverb": ["again", "now", "please", "soon"],
}
NOTE = "Speakers s2 and s3 were held out of a partial copy."
CROP = CropSpec()


def sentence(rng):
    return " ".join(rng.choice(words) for words in SLOTS.values())


def garble(text, rate, rng):
    """Substitute words within their slots; now and then drop or add one."""
    words = []
    for word, others in zip(text.split(), SLOTS.values(), strict=True):
        edit = rng.choice([1, 1, 1, 1, 1, 1, 0, 2]) if rng.random() < rate else None
        words += [word] if edit is None else rng.choices(others, k=edit)
    return " ".join(words)


def write_corpus(out, references, synthetic=False, task="sentences"):
    """`references` is {protocol: {id: text}}; an id starts with its speaker and `_`."""
    data = Layout(out).data
    for protocol, texts in references.items():
        folder = Layout(out).test_set("both", protocol)
        write_table(folder / "text", texts)
        write_table(folder / "utt2spk", {key: key.rpartition("_")[0] for key in texts})
    Manifest(
        corpus="GRID",
        synthetic=synthetic,
        task=task,
        splits=[
            Split(
                name="both",
                protocols=sorted({*references} - {"dev"}, reverse=True),
                comparable=False,
                note=NOTE,
            )
        ],
        published=[
            Published(
                system="LipNet", protocol="unseen", streams="v", wer=11.4, cer=6.4, top1=88.5
            ),
            Published(system="LipNet", protocol="overlapped", streams="v", wer=4.8, cer=1.9),
        ],
        published_note="Trained on the complete corpus.",
        slots=list(SLOTS),
    ).write(data)


def write_decoding(out, hypotheses, tag="compact", failed=None, **changes):
    settings = {"protocol": "unseen", "streams": "v", "snr": None, "search": "grammar"} | changes
    settings.setdefault("condition", "clean" if settings["snr"] is None else "babble")
    settings.setdefault("crop", CROP)
    settings.setdefault("default_search", settings["search"] in ("grammar", "classifier"))
    decoding = Decoding(split="both", model_stamp=None, data_stamp=None, **settings)
    name = "_".join(map(str, decoding.model_dump(exclude={"crop"}).values()))
    folder = Layout(out).experiment(tag) / "both" / "decode" / name
    write_table(folder / "text", hypotheses)
    write_table(folder / "failed", failed or {})
    (folder / "decoding.json").write_text(decoding.model_dump_json())
    Cached(folder, "decoded").mark_finished()
    return folder


def write_ranked(out, ranked, tag="compact", **changes):
    """A classifier's decoding, from {id: its words, the best first}."""
    best = {key: words[0] if words else "" for key, words in ranked.items()}
    folder = write_decoding(out, best, tag, search="classifier", **changes)
    lines = (
        f"{key} {rank} {-rank} {word}\n"
        for key, words in ranked.items()
        for rank, word in enumerate(words, 1)
    )
    (folder / "nbest").write_text("".join(lines), encoding="utf-8")
    return folder


def write_crops(out, ids, crop=CROP):
    folder = Layout(out).crops(crop)
    folder.mkdir(parents=True)
    shape = (5, crop.height, crop.width, *[3] * crop.colour)
    ramp = np.linspace(0, 255, np.prod(shape)).astype(np.uint8).reshape(shape)
    write_archive(folder / "mouth.scp", dict.fromkeys(ids, ramp))


def write_found(out, missing, frames=75):
    """Stage 1's record of faces, from {id: the number of frames without one}."""
    folder = Layout(out).crops(CROP)
    folder.mkdir(parents=True, exist_ok=True)
    found = {key: np.arange(frames) >= count for key, count in missing.items()}
    write_archive(folder / "found.scp", found)


def write_history(out, tag="compact"):
    history = [{"epoch": epoch, "seconds": 20.0, "train_loss": 4 / epoch} for epoch in range(1, 21)]
    for each in history[4::5]:
        loss = each["train_loss"]
        each |= {"dev_loss": 1.2 * loss, "dev_wer_v": 50 * loss, "dev_wer_av": 20 * loss}
    folder = Layout(out).model(tag, "both")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "history.json").write_text(json.dumps(history))


def write_typical_run(out, clips=10, tags=("compact",), synthetic=False):
    """Two protocols, two searches, three streams, four noise levels; `clips` for each speaker."""
    rng = random.Random(0)
    references = {
        protocol: {f"{name}_{n}": sentence(rng) for name in speakers for n in range(clips)}
        for protocol, speakers in (("unseen", ["s2", "s3"]), ("overlapped", ["s1", "s26", "s4"]))
    }
    write_corpus(out, references, synthetic)
    ways = [("v", None), *product(["a", "av"], [None, 5, 0, -5])]
    for tag, protocol, search, (streams, snr) in product(
        tags, references, ["grammar", "greedy"], ways
    ):
        rate = (0.4 if protocol == "unseen" else 0.05) + (0 if snr is None else (10 - snr) / 100)
        texts = {key: garble(text, rate, rng) for key, text in references[protocol].items()}
        write_decoding(out, texts, tag, protocol=protocol, search=search, streams=streams, snr=snr)
    return references
