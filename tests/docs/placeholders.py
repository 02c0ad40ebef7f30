"""The files and folders that the manual's commands name, made from the synthetic demo."""

import json
import shutil
import wave
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from safetensors.torch import save_file

from avsr.clock import FPS, SAMPLE_RATE, SAMPLES_PER_FRAME
from avsr.corpora.demo.face import film
from avsr.corpora.demo.script import plan_clips
from avsr.corpora.demo.voice import speak
from avsr.corpora.grid.demo import generate_demo
from avsr.data.example import framed
from avsr.media.write import write_clip
from avsr.recipe.prepare import prepare
from avsr.recognizers.importing.importer import import_checkpoint
from tests.recognizers import av_hubert_checkpoints, checkpoints, tcn_checkpoints

TAKES = plan_clips()


def takes(speaker, count):
    return [each for each in TAKES if each.speaker.name == speaker][::4][:count]


def text_of(take):
    return " ".join(each.word for each in take.words)


def grid(path):
    cast = {"s1": takes("s3", 14), "s2": takes("s2", 2), "s3": takes("s4", 2), "s4": takes("s5", 3)}
    renamed = [replace(x, speaker=x.speaker._replace(name=s)) for s in cast for x in cast[s]]
    generate_demo(path, renamed, 1)


def overlapped_list(path):
    path.write_text(json.dumps({"s1": {each.clip: True for each in takes("s3", 3)}}))


def demo_of(corpus, path):
    prepare(corpus, path.with_suffix(".out"), jobs=1)
    shutil.move(path.with_suffix(".out") / "demo_corpus", path)


def video(path, said):
    """The takes, each followed by a second's pause. Returns their spans in seconds."""
    frames, sound, spans = [], [], []
    for take in said:
        pictures, start = list(film(take)), len(frames) / FPS
        spans.append((start + take.words[0].start, start + take.words[-1].end))
        frames += pictures + pictures[-1:] * FPS
        sound += [framed(speak(take), len(pictures)), np.zeros((FPS, SAMPLES_PER_FRAME), "f4")]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_clip(path, np.stack(frames), np.concatenate(sound).ravel())
    return spans


def clip(path):
    video(path, takes("s3", 1))


def two_faces(path):
    """The second is the one that is heard."""
    first, second = takes("s3", 1) + takes("s4", 1)
    frames = np.stack([np.hstack(pair) for pair in zip(film(first), film(second), strict=False)])
    write_clip(path, frames, framed(speak(second), len(frames)).ravel())


def clips(path, count=6):
    for number, take in enumerate(takes("s3", count)):
        video(path / f"{number}.mp4", [take])
        (path / f"{number}.txt").write_text(text_of(take))


def lectures(path):
    said = takes("s3", 6)
    cues = [
        f"{number + 1}\n00:00:{start:06.3f} --> 00:00:{end:06.3f}\n{text_of(said[number])}\n\n"
        for number, (start, end) in enumerate(video(path / "first.mp4", said))
    ]
    (path / "first.srt").write_text("".join(cues).replace(".", ","))


def phrases(path):
    for take in takes("s5", 2):
        for seed in range(2):
            video(path / text_of(take) / f"{seed}.mp4", [replace(take, seed=seed)])


def more_phrases(path):
    thirsty, water = list(takes("s5", 4))[2:]
    video(path / "I am thirsty" / "1.mp4", [thirsty])
    video(path / "νερό" / "3.mp4", [water])


def noise(path):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes(np.random.default_rng(0).integers(-3000, 3000, SAMPLE_RATE, np.int16))


def noises(path):
    path.mkdir()
    noise(path / "hiss.wav")


def text(content, path):
    path.write_text(content, "utf-8")


def auto_avsr(path):
    torch.save(checkpoints.checkpoint(), path)


def imported(path):
    auto_avsr(weights := path.with_suffix(".pth"))
    text(checkpoints.UNITS, units := path.with_suffix(".txt"))
    import_checkpoint(weights, units, path)


DCTCN = tcn_checkpoints.MODELS["dense_boundary"]


def dctcn(path):
    torch.save(tcn_checkpoints.checkpoint(*DCTCN, widths=(4, 8)), path)


_MAKERS = {
    "/data/grid CORPUS": grid,
    "lipnet_overlapped.json": overlapped_list,
    "/data/lrs2": partial(demo_of, "lrs2"),
    "/data/lrs3": partial(demo_of, "lrs3"),
    "/data/lipread_mp4": partial(demo_of, "lrw"),
    "/data/lrw_ar /data/lrw-ar": partial(demo_of, "lrw_ar"),
    "talk.mp4": two_faces,
    "clip.mp4 new.mp4 interview.mp4 VIDEO": clip,
    "clips /data/talks": clips,
    "~/videos /path/to/videos my_videos DATA": partial(clips, count=12),
    "lectures news": lectures,
    "phrases my_phrases": phrases,
    "more_phrases": more_phrases,
    "/data/cafe": noises,
    "REF HYP ref.txt": partial(text, "u1 bin blue at f two now\n"),
    "hyp.csv": partial(text, 'id,text\nu1,"Bin blue at F2, now."\n'),
    "vsr_trlrs3_base.pth": auto_avsr,
    "unigram5000_units.txt": partial(text, checkpoints.UNITS),
    "self_large_vox_433h.pt": lambda path: av_hubert_checkpoints.save(
        av_hubert_checkpoints.fine_tuned(), path
    ),
    "cocktail.safetensors": lambda path: save_file(av_hubert_checkpoints.ported(), path),
    "cocktail.json": partial(text, '{"num_attention_heads": 2, "dheads": 2}'),
    "imported ~/models/auto_avsr": imported,
    "lrw_resnet18_dctcn_video.pth": dctcn,
    "lrw_resnet18_dctcn.json": partial(text, json.dumps(DCTCN[1])),
    "500WordsSortedList.txt": partial(text, tcn_checkpoints.LABELS),
}
PLACEHOLDERS = {name: make for names, make in _MAKERS.items() for name in names.split()}

# Words that stand for something that a recipe has made, or for a choice.
WORDS = {
    "MODEL": "exp/compact/partial/model",
    "A": "compact",
    "B": "compact_seed1",
    "CONFIG": "compact",
    "DIR": "demo",
    "VIDEO_TAG": "demo_model.fusion.name=late_v",
    "AUDIO_TAG": "demo_model.fusion.name=late_a",
}
