"""Options that several commands share.

Under `--out`, `data/` holds Kaldi-style data directories, `dump/` the extracted mouth crops and
audio, and `exp/<tag>/` each experiment. `Damage` names simulated corruptions of the test clips.
"""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

Out = Annotated[Path, Option(metavar="DIR", help="The folder of results: data/, dump/ and exp/.")]
Configs = Annotated[str, Option(metavar="A[,B]", help="Names of shipped configs, or YAML files.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a key of the config.")
]
Streams = Annotated[
    str | None, Option(metavar="v,a,av", help="Video, audio, both. Default: all that apply.")
]
Seed = Annotated[
    int | None, Option(min=0, help="The random seed of training and of the test noise.")
]
Init = Annotated[
    str | None, Option(metavar="MODEL[:PART,...]", help="Start from all or part of a saved model.")
]
Tag = Annotated[str | None, Option(help="The folder in exp/. Default: made from the options.")]
Jobs = Annotated[
    int | None, Option("--nj", min=1, help="Worker processes (default: one a core) or Slurm jobs.")
]
Gpus = Annotated[int | None, Option("--ngpu", min=0, help="Default: 1 if there is a CUDA GPU.")]
Nodes = Annotated[int, Option("--num-nodes", min=1, help="Slurm nodes, each with --ngpu GPUs.")]
Slurm = Annotated[
    str | None, Option(metavar="'OPTIONS'", help="Run on Slurm, with these sbatch options.")
]
SlurmOfEachJob = Annotated[
    list[str] | None, Option(metavar="'OPTIONS'", help="sbatch options for each kind of job.")
]
GivenModel = Annotated[
    Path | None, Option(metavar="DIR|NAME", help="A model or a Whisper to score, with no training.")
]
GrammarFile = Annotated[
    Path | None, Option(metavar="FILE", help="A grammar that limits the search.")
]
Snr = Annotated[str, Option(metavar="DB,...", help="Signal-to-noise ratios to decode at.")]
Noise = Annotated[
    list[str] | None,
    Option(metavar="babble,white,speaker,DIR", help="Noises to decode in. Default: babble."),
]
Damage = Annotated[
    list[str] | None,
    Option(
        metavar="A,B,...",
        help="Also decode with: covered, blurred, dropped, turned, muted, early=MS, late=MS.",
    ),
]
On = Annotated[Literal["test", "dev"], Option(help="Decode the test sets, or the dev set to tune.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace an existing file.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
MostFailed = Annotated[
    float | None,
    Option(min=0, max=100, metavar="PERCENT", help="Stop if more clips fail. Default: 10."),
]
AllowPlugins = Annotated[
    bool, Option("--allow-plugins", help="Let the model import the outside code that it names.")
]
Spelling = Annotated[
    str | None, Option(metavar="CODE", help="The language of the spelling rules, such as ar.")
]
RecognizerName = Annotated[
    str | None,
    Option(metavar="DIR|NAME", help="One of avsr models, a Whisper or a folder. Default: Whisper."),
]
LipModel = Annotated[
    str | None, Option(metavar="DIR|NAME", help="A lip-reading model that helps Whisper in noise.")
]
SpokenLanguage = Annotated[str | None, Option(help="A code such as de. Default: detected.")]

CONFIG = "compact"
SNR = "clean,5,0,-5"
NOISE = ["babble"]
