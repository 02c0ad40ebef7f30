import csv
import io
import json
import random

import pytest

from avsr.errors import UserError
from avsr.score.files import read_transcripts, score_files

REF = ["bin blue at f two now", "set white with p two soon", "place red by a one again"]
HYP = ["bin blue at f two now", "set white with b two soon", "place red a one again"]

# A heading, and the form of each line.
LAYOUTS = {
    "kaldi": ("", "u{n} {text}"),
    "kaldi with a heading": ("ID TEXT\n", "u{n} {text}"),
    "kaldi with a comment": ("# the test set\n", "u{n} {text}"),
    "trn": ("", "{text} (u{n})"),
    "trn with a tab and a comment": (";; the test set\n", "{text}\t(u{n}) "),
    "csv": ("", "u{n},{text}"),
    "csv with spaces": ("", "u{n}, {text}"),
    "csv with empty columns": ("", ",u{n},{text},,"),
    "titled csv": ("sep=,\nResults of May,\n\n", "u{n},{text}"),
    "quoted": ("", '"u{n}","{text}"'),
    "semicolons": ("", "u{n};{text}"),
    "bars": ("", "u{n} | {text}"),
    "tsv": ("", "u{n}\t{text}"),
    "quoted tsv": ("", '"u{n}"\t"{text}"'),
    "text first": ("", "{text},u{n}"),
    "text first, tsv": ("", "{text}\tu{n}"),
    "headed csv": ("id,text\n", "u{n},{text}"),
    "headed tsv": ("id\ttext\n", "u{n}\t{text}"),
    "titled": ("Results, May\n\nsep=;\nUtterance ID;Transcript\n", "u{n};{text}"),
    "other order": ("Sentence,speaker,utt_id,seconds\n", "{text},Ann,u{n},2.5"),
    "pandas": (",file,transcription\n", "{n},u{n},{text}"),
    "one known heading": ("Datei;Text\n", "u{n};{text}"),
    "joined": ("", "id,text\nu{n},{text}"),
}


def written(layout, texts):
    heading, line = layout
    return heading + "".join(line.format(n=n, text=x) + "\n" for n, x in enumerate(texts, 1))


@pytest.fixture
def files(tmp_path):
    def write(ref, hyp, suffix="", encoding="utf-8"):
        paths = tmp_path / f"ref{suffix}", tmp_path / f"hyp{suffix}"
        for path, text in zip(paths, (ref, hyp), strict=True):
            path.write_bytes(text.encode(encoding))
        return paths

    return write


def assert_right(scores):
    assert (round(scores.wer, 2), round(scores.bleu, 2), scores.utterances) == (11.11, 58.80, 3)


@pytest.mark.parametrize("suffix", ["", ".txt", ".trn", ".csv", ".tsv"])
@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_scores_under_any_name(files, name, suffix):
    ref, hyp = written(LAYOUTS[name], REF), written(LAYOUTS[name], HYP)
    assert_right(score_files(*files(ref, hyp, suffix)))
    assert_right(score_files(*files(written(LAYOUTS["kaldi"], REF), hyp, suffix)))


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_can_hold_an_empty_hypothesis(files, name):
    texts = [HYP[0], "", HYP[2]]
    paths = files(written(LAYOUTS["kaldi"], REF), written(LAYOUTS[name], texts))
    assert read_transcripts(*paths, "auto").hypotheses == texts


@pytest.mark.parametrize("name", ["kaldi", "trn", "headed tsv"])
def test_utf16_and_joined_files(files, name):
    ref, hyp = written(LAYOUTS[name], REF), written(LAYOUTS[name], HYP)
    assert_right(score_files(*files(ref, hyp.replace("\n", "\r\n"), encoding="utf-16")))
    assert_right(score_files(*files(ref, "\ufeff" + hyp.replace("\n", "\n\ufeff", 1))))


def test_a_long_trn_file_may_repeat_its_first_words(files):
    ref, hyp = (written(LAYOUTS["trn"], texts * 20) for texts in (REF, HYP))
    assert score_files(*files(ref, hyp)).errors == 40


@pytest.mark.parametrize("heading", ["id,reference,hypothesis", "id,text,pred_text"])
def test_one_table_may_hold_both_sides(files, heading):
    rows = [f"u{n},{said},{heard}" for n, (said, heard) in enumerate(zip(REF, HYP, strict=True))]
    table = "\n".join([heading, *rows])
    assert_right(score_files(*files(table, table)))


@pytest.mark.parametrize(
    "text",
    [
        "u1 well, yes\nu2 no, never\n",
        "u1 name, text, id\nu2 a;b|c\n",
        "u1\tname\ttext\nu2\tbin\tblue\n",
        "u1\tbin blue\tat f\nu2\tset red\tby a\n",
        "u1\tbin\tblue at f\nu2\tset red by a\n",
        "u1 bin\tblue\nu2 set\tred\n",
        "u1\twell, yes\nu2\tno; never\n",
        'u1 "yes" he said\nu2 "no\n',
        "u1 hello (laughs)\nu2 bye (sighs)\n",
        "u1 hello (laughs)\n",
        "u1 born in (1999)\nu2 died in (2000)\n",
        "u1 [noise] a { b / c } (uh) d\nu2 <unk>\n",
        "u1 1 2 3 4\nu2 5 6 7 8\n",
        "u1 | h i | a |\nu2 | n o |\n",
        "1 bin blue\n2 set red\n",
        "0007 1 2\n0100 3 4\n",
        "a bin blue\nb set red\n",
        "a bin blue\nx set red\n",
        "7 bin blue\n12 set red\n",
        "1 bin blue\n",
        "bbaf2n bin blue\n",
        "spk_a gold\nspk_b silver\n",
        "ann bin\nbo set\ncy lay\ndi bin\ned set\n",
        "spk-a bin blue\nspk-b set red\n",
        "uttA bin blue\nuttB set red\n",
        "1272-128104-0000 bin blue\n",
        "bbaszn bin blue\nbbaf2n set red\nlbay1a lay red\n",
        "josé_a bin blue\n話者1 set red\n",
        "".join(f"clip{letter} bin blue\n" for letter in "abcdefghijklmnopqrst"),
    ],
)
def test_kaldi_text_is_never_taken_for_another_layout(files, text):
    paths = files(text, text)
    assert read_transcripts(*paths, "auto") == read_transcripts(*paths, "kaldi")


@pytest.mark.parametrize(
    "lines",
    [
        REF,
        REF * 10,
        REF[:1],
        ["The cat sat", "They left", "Then it rained"],
        ["Well, I think so", "So, we left"],
        ["Well, yes, I do", "So, we left, then"],
        ["1999 was good", "20 people came", "3rd time lucky"],
        ["1 5 9", "2 6 0", "3 3 3"],
        ["COVID-19 spread", "it did"],
        ["I see", "a dog"],
        ["hello (laughs)"],
        ["我有3个 苹果", "他有5个 梨"],
    ],
    ids=lambda lines: ascii(lines[0]),
)
def test_a_first_word_is_never_taken_for_an_id(files, lines):
    paths = files("\n".join(lines), "\n".join(lines))
    with pytest.raises(UserError, match=r"ref:1: .* not look like an utterance id.*--layout lines"):
        score_files(*paths)
    assert score_files(*paths, layout="lines").words == len(" ".join(lines).split())


def test_files_without_ids_are_paired_by_line_on_request(files):
    assert_right(score_files(*files("\n".join(REF), "\n".join(HYP) + "\n\n\n"), layout="lines"))
    assert score_files(*files("a b\nc\nd\n", "\nc\n\n"), layout="lines").deletions == 3
    with pytest.raises(UserError, match=r"hyp: has 2 lines, and .*ref has 3"):
        score_files(*files("a\nb\nc\n", "a\nc\n"), layout="lines")


@pytest.mark.parametrize(
    ("hyp", "errors"), [("bo set red by\nann bin blue in\n", 1), ("ann bin blue at\nbo\n", 3)]
)
def test_another_order_or_an_empty_hypothesis_shows_that_names_are_ids(files, hyp, errors):
    scores = score_files(*files("ann bin blue at\nbo set red by\n", hyp))
    assert (scores.errors, scores.words) == (errors, 6)


def test_swapped_first_words_do_not_make_them_ids(files):
    with pytest.raises(UserError, match="does not look like an utterance id"):
        score_files(*files("bin blue at\nset red by\n", "set blue at\nbin red by\n"))


def test_the_text_of_a_data_directory_has_ids(tmp_path):
    for name, line in {"text": "ann bin blue", "utt2spk": "ann ann", "hyp": "ann bin red"}.items():
        (tmp_path / name).write_text(line + "\n")
    assert score_files(tmp_path / "text", tmp_path / "hyp").wer == 50


def test_ids_that_look_like_words_need_the_option_or_a_file_that_shows_them(files):
    text = "ann bin blue\nbo set red\n"
    assert score_files(*files(text, text), layout="kaldi").words == 4
    assert score_files(*files(text, "bin blue (ann)\nset red (bo)\n")).errors == 0
    assert score_files(*files(text, "ann,bin blue\nbo,set red\n")).errors == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"u1": "a b"}), "is JSON"),
        (json.dumps([{"id": "u1", "text": "a b"}], indent=1), "is JSON"),
        ('{"id": "u1", "text": "a"}\n{"id": "u2", "text": "b"}\n', "is JSON"),
        ("1\n00:00:01,000 --> 00:00:02,000\nbin blue\n", "is a subtitle file"),
        ("WEBVTT\n\n00:01.000 --> 00:02.000\nbin blue\n", "is a subtitle file"),
        ("[00:00.000 --> 00:02.000]  bin blue\n", "is a subtitle file"),
        ("u1 1 0.00 0.30 bin\nu2 A 0.30 0.25 blue 0.9\n", "is a CTM file"),
        (";; a comment\nrec1 A ann 0.0 2.5 <o,f0,male> bin blue\n", "is an STM file"),
        ("a (uh) b (u1)\n", r"ref:1: '\(uh\)' is an optional word"),
        (
            "a (u1)\n{ b / c d } (u2)\n",
            "ref:2: '{ b / c d }' is an optional word or an alternation",
        ),
        ("bin (u1)\nset red\nlay (u3)\n", "ref:2: has no id"),
        ("f2 now (u1)\ng3 soon (u2)\n", "both start and end"),
        ("u1,a b\nu2,well, yes\n", "ref:2: has too many cells"),
        ("id,text\nu1,well, yes\n", "ref:2: has too many cells"),
        ("id,text,note\nu1,well, yes\n", "ref:2: has too many cells"),
        ("id,speaker,text\nu1,a b\n", "ref:2: has too few cells"),
        ("id,text\nu1,a\n,b\n", "ref:3: has no id"),
        ('id,text\nu1,"a\nu2,b\n', "ref:2: a quote"),
        ('id,text\nu1,"a\nu2,b"\n', "ref:2: a quote"),
        ("u1,Ann,a b\nu2,Bo,c d\n", "more than two columns and no heading"),
        ("u1\tAnn\ta b\nu2\tBo\tc d\n", "more than two columns and no heading"),
        ("u1\tyes\t0.9\nu2\tno\t0.8\n", "more than two columns and no heading"),
        ("nr\tzin\nu1\ta b\nu2\tc d\n", "ref:1: looks like a heading"),
        ("start\tend\ttext\n0\t2000\ta b\n", "no column is headed 'id'"),
        ("text\na b\nc d\n", "no column is headed 'id'"),
        ("id,speaker,said\nu1,Ann,a b\n", "no column is headed 'text'"),
        ("id,text,sentence\nu1,a,b\n", "'text' and 'sentence' may each"),
    ],
)
def test_what_cannot_be_scored_rightly_is_refused(files, text, message):
    with pytest.raises(UserError, match=message) as error:
        score_files(*files(text, text))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("seed", range(60))
def test_punctuated_text_is_read_back_from_any_layout(files, seed):
    rng = random.Random(seed)
    words = ["well,", "yes;", '"no"', "text", "id", "a|b", "[noise]", "5", "it's", "so"]
    texts = [" ".join(rng.choices(words, k=rng.randint(1, 4))) for _ in range(rng.randint(1, 5))]
    table = io.StringIO()
    rows = [["id", "text"]] * rng.randrange(2) + [[f"u{n}", x] for n, x in enumerate(texts, 1)]
    csv.writer(table, delimiter=rng.choice("\t;,")).writerows(rows)
    paths = files(written(LAYOUTS[rng.choice(["kaldi", "trn"])], texts), table.getvalue())
    assert read_transcripts(*paths, "auto")[1:] == (texts, texts)
