import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import pytest

from avsr.errors import UserError
from avsr.score.files import LONGEST_UTTERANCE, score_files

REF = "u1 set blue at é two now\nu2 lay red by b one soon\n"
HYP = "u1 set green at é two now\nu2 lay red by b one soon please\n"


@pytest.fixture
def scored(tmp_path):
    def run(ref, hyp, **options):
        (tmp_path / "ref").write_bytes(ref.encode())
        (tmp_path / "hyp").write_bytes(hyp.encode())
        return score_files(tmp_path / "ref", tmp_path / "hyp", **options)

    return run


def test_error_counts_and_summary(scored, caplog):
    scores = scored(REF, HYP)
    figures = json.loads(json.dumps(asdict(scores)))
    assert [figures[key] for key in ("errors", "words", "utterances")] == [2, 12, 2]
    assert figures["wer"] == pytest.approx(100 * 2 / 12)
    assert "2 of 12 words: 1 substituted, 0 deleted, 1 inserted" in scores.summary()
    assert not caplog.text


@pytest.mark.parametrize(
    "hyp",
    [
        "\ufeff" + HYP.replace("\n", "\r\n"),
        HYP.replace(" ", " \t ").replace("\n", " \n\n"),
        HYP.replace("é", "e\u0301"),
        "\n".join(reversed(HYP.splitlines())),
    ],
)
def test_the_way_a_file_is_saved_changes_nothing(scored, hyp):
    assert scored(REF, hyp) == scored(REF, HYP)


def test_an_empty_hypothesis_is_deletions_and_an_empty_reference_insertions(scored):
    scores = scored("u1 a b c\nu2\n", "u1\nu2 x y\n")
    assert (scores.deletions, scores.insertions, scores.words) == (3, 2, 3)


@pytest.mark.parametrize(
    ("ref", "hyp", "message"),
    [
        (REF, "u1 a\n", "hyp: no line for id 'u2'"),
        (REF, "", r"no line for id 'u1' \(and 1 more\)"),
        (REF, HYP + "u3 a\n", "hyp: id 'u3' is not in"),
        (REF, HYP + "u1 a\n", "hyp:3: id 'u1' is repeated"),
        (REF + "u2 a\n", HYP, "ref:3: id 'u2' is repeated"),
        ("u1\n", "u1 a\n", "ref: no words"),
        ("", "", "ref: no words"),
        pytest.param("u1 a", "u1 " + "a" * (LONGEST_UTTERANCE + 1), "'u1' has over", id="long"),
    ],
)
def test_mismatched_or_empty_files_are_refused(scored, ref, hyp, message):
    with pytest.raises(UserError, match=message) as error:
        scored(ref, hyp)
    assert "\n" not in str(error.value)


def test_case_counts_with_a_warning(scored, caplog):
    assert scored("u1 SET BLUE AT A\n", "u1 set blue by b\n").errors == 4
    assert "only in case" in caplog.text


@pytest.mark.parametrize("hyp", ["u1 set blue, at two.\n", "u1 set blue at 2\n"])
def test_punctuation_and_digits_count_with_a_warning(scored, caplog, hyp):
    assert scored("u1 set blue at two\n", hyp).errors
    assert "add --normalise" in caplog.text


def test_normalising_leaves_only_the_real_errors(scored, caplog):
    ref = "u1 MISTER LEE PAID TWENTY FIVE DOLLARS IN NINETEEN NINETY NINE\nu2 it's well known\n"
    hyp = "u1 Mr. Lee paid $25 in 1998.\nu2 It\u2019s well-known!\n"
    scores = scored(ref, hyp, normalise=True)
    assert (scores.errors, scores.words) == (1, 13)
    assert scored(hyp, ref, normalise=True).errors == 1
    assert not caplog.text


def test_the_language_chooses_the_rules(scored):
    assert scored("u1 zwölf äpfel", "u1 12 Äpfel.", normalise=True, language="de-AT").errors == 0
    assert scored("u1 在1999年", "u1 在1999年。", normalise=True).characters == 6
    with pytest.raises(UserError, match="only applies with --normalise"):
        scored(REF, HYP, language="de")
    with pytest.raises(UserError, match="no words are left"):
        scored("u1 [noise]", "u1 a", normalise=True)


def test_the_command_takes_the_options(tmp_path):
    (tmp_path / "ref").write_text("zwölf äpfel\n", "utf-8")
    (tmp_path / "hyp").write_text("12 Birnen.\n", "utf-8")
    options = ["--normalise", "--language", "de", "--layout", "lines", "--json"]
    command = [Path(sys.executable).with_name("avsr"), "score", "ref", "hyp", *options]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path))["wer"] == 50


def test_plain_words_need_no_heavy_import(tmp_path):
    (tmp_path / "text").write_text("u1 it's plain\n")
    code = (
        "import sys, pathlib, avsr.score.results, avsr.score.files as files;"
        "text = pathlib.Path('text'); files.score_files(text, text); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    assert not {"torch", "matplotlib", "scipy", "sacrebleu", "avsr.data.damage"} & set(modules)


def test_bleu_counts_characters_in_a_script_without_spaces(tmp_path):
    (tmp_path / "ref").write_text("u1 今天天气很好\n", "utf-8")
    (tmp_path / "hyp").write_text("u1 今天天气很冷\n", "utf-8")
    scores = score_files(tmp_path / "ref", tmp_path / "hyp")
    assert scores.bleu == pytest.approx(100 * (5 / 6 * 4 / 5 * 3 / 4 * 2 / 3) ** 0.25)
    assert "tok:char" in scores.summary()
