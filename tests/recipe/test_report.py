import json
import os
import re
import subprocess
import sys
from dataclasses import asdict
from html import unescape
from itertools import product

import pytest
from markdown_it import MarkdownIt
from rich.cells import cell_len

from avsr.data.table import write_table
from avsr.errors import UserError
from avsr.face.spec import CropSpec
from avsr.recipe.report import report
from avsr.score.files import score_files
from tests.score.experiment import (
    NOTE,
    write_corpus,
    write_crops,
    write_decoding,
    write_found,
    write_history,
    write_ranked,
    write_typical_run,
)

OUTPUTS = ["results.json", "RESULTS.md", "report.html"]
SAID = {"s1_a": "set blue at b two now", "s2_a": "lay red by c one soon"}
HEARD = SAID | {"s1_a": "set blue at p two now"}


def output(out, name, tag="compact"):
    return (out / "exp" / tag / name).read_text(encoding="utf-8")


def rows_of(out):
    return json.loads(output(out, "results.json"))


@pytest.fixture(scope="module")
def typical(tmp_path_factory):
    out = tmp_path_factory.mktemp("a run")
    references = write_typical_run(out)
    write_history(out)
    write_crops(out, references["unseen"])
    return out, report(out, ["compact"])


@pytest.fixture
def small(tmp_path):
    write_corpus(tmp_path, {"unseen": SAID})
    return tmp_path


def test_every_condition_has_a_row_and_the_default_search_comes_first(typical):
    rows = rows_of(typical[0])
    expected = product(
        ["grammar", "greedy"], ["unseen", "overlapped"], ["v", "a", "av"], [None, 5, 0, -5]
    )
    assert [(r["search"], r["protocol"], r["streams"], r["snr"]) for r in rows] == list(expected)
    assert rows[2] == rows[0] | {"snr": 0, "condition": "babble"}
    assert {row["model"] for row in rows} == {"both/model"}


def test_rows_equal_the_score_command_and_speakers_add_up(typical):
    out, _ = typical
    (folder,) = out.glob("exp/compact/both/decode/*_overlapped_av_0.0_babble_grammar_*")
    scores = score_files(out / "data/both/test_overlapped/text", folder / "text")
    row = next(
        r
        for r in rows_of(out)
        if (r["protocol"], r["streams"], r["snr"]) == ("overlapped", "av", 0)
    )
    assert json.loads(json.dumps(asdict(scores))).items() <= row.items()
    assert list(row["by_speaker"]) == ["s1", "s4", "s26"]
    for key in ("errors", "words", "utterances"):
        assert sum(each[key] for each in row["by_speaker"].values()) == row[key]
    s1 = next(line for line in output(out, "RESULTS.md").split("\n") if "| s1 | both |" in line)
    assert s1.split(" | ")[6] == f"{row['by_speaker']['s1']['wer']:.2f}"


def test_every_output_says_what_the_figures_are(typical):
    out, screen = typical
    for text in (" ".join(screen.split()), output(out, "RESULTS.md"), output(out, "report.html")):
        for phrase in ("GRID", "unseen", NOTE, "NOT comparable", "with the grammar", "LipNet"):
            assert phrase in text
        assert "synthetic" not in text.lower()
    assert {(r["corpus"], r["note"], r["comparable"]) for r in rows_of(out)} == {
        ("GRID", NOTE, False)
    }


def test_clips_with_frames_without_a_face_are_named_and_still_scored(small):
    write_found(small, {"s1_a": 12, "s2_a": 0, "s9_in_training": 3})
    hypotheses = {"s1_a": "set red at p two now", "s2_a": "lay red by d one soon"}
    for streams, texts in {"v": hypotheses, "a": hypotheses, "av": HEARD}.items():
        write_decoding(small, texts, streams=streams)
    assert "frames that show no face: 1." in report(small, ["compact"])
    video, audio, both = rows_of(small)
    clip = {"id": "s1_a", "frames": 75, "frames_without_face": 12, "reference_length": 6}
    assert (video["missing_face"], video["errors"]) == ([clip | {"errors": 2}], 3)
    assert (audio["missing_face"], both["missing_face"]) == ([], [clip | {"errors": 1}])
    assert "| s1\\_a | 12 of 75 | 2 of 6 | 1 of 6 |" in output(small, "RESULTS.md")
    for name in ("RESULTS.md", "report.html"):
        assert "word errors is 2 of 3 (video) and 1 of 1 (both)" in output(small, name)
    assert "no face in 12 of 75 frames" in output(small, "report.html")


def test_of_many_words_without_a_face_the_tables_name_the_wrong_ones_first(tmp_path):
    references = {f"s1_{number:02}": "yes" for number in range(30)}
    write_corpus(tmp_path, {"unseen": references}, task="words")
    write_found(tmp_path, dict.fromkeys(references, 1))
    write_ranked(tmp_path, {key: ["no" if key == "s1_29" else "yes"] for key in references})
    report(tmp_path, ["compact"])
    assert [clip["errors"] for clip in rows_of(tmp_path)[0]["missing_face"]] == [0] * 29 + [1]
    named = re.findall(r"_(\d+) \| 1 of 75 \| (\d) of 1", output(tmp_path, "RESULTS.md"))
    assert (named[0], len(named)) == (("29", "1"), 20)


def test_nothing_is_said_of_faces_if_every_frame_has_one(small):
    write_found(small, dict.fromkeys(SAID, 0))
    write_decoding(small, HEARD)
    assert "no face" not in report(small, ["compact"]) + output(small, "report.html")


def test_the_page_is_self_contained(typical):
    page = output(typical[0], "report.html")
    links = re.findall(r'(?:src|href)="([^"]*)', page)
    assert all(link.startswith(("data:", "#")) for link in links)
    assert {"data:image/png", "data:image/jpeg"} <= {link.split(";")[0] for link in links}
    assert all(part in page for part in ("by slot", "Spoken letters", "Visemes", "Worst"))


def test_a_rerun_writes_nothing_and_draws_nothing(typical):
    out, screen = typical
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    code = (
        "import sys, pathlib; from avsr.recipe.report import report;"
        "print(report(pathlib.Path(), ['compact'])); assert 'matplotlib' not in sys.modules"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code], cwd=out, text=True) == screen + "\n"
    )
    assert {path: path.stat().st_mtime_ns for path in out.rglob("*")} == before


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_deleted_or_damaged_output_is_restored(small, name):
    write_decoding(small, HEARD)
    report(small, ["compact"])
    whole, path = output(small, name), small / "exp/compact" / name
    for damage in (path.unlink, lambda: path.write_text("[")):
        damage()
        report(small, ["compact"])
        assert output(small, name) == whole


def test_notes_that_were_added_to_a_report_are_kept(small):
    write_decoding(small, HEARD)
    report(small, ["compact"])
    path = small / "exp/compact/RESULTS.md"
    path.write_text("my notes")
    os.utime(path, (later := path.stat().st_mtime + 1, later))  # file times are coarse
    report(small, ["compact"])
    assert [each.read_text() for each in path.parent.glob("*.2*")] == ["my notes"]


def test_changed_inputs_are_noticed(small):
    folder = write_decoding(small, SAID)
    report(small, ["compact"])
    write_table(folder / "text", HEARD)
    report(small, ["compact"])
    assert rows_of(small)[0]["errors"] == 1
    write_crops(small, SAID)
    report(small, ["compact"])
    assert "image/jpeg" in output(small, "report.html")


def test_a_failed_clip_is_deletions_and_is_counted(small):
    write_decoding(small, SAID | {"s2_a": ""}, failed={"s2_a": "no face found"})
    assert re.search(r"unseen +video +2 +1 ", report(small, ["compact"]))
    (row,) = rows_of(small)
    assert (row["wer"], row["deletions"], row["failed"]) == (50, 6, 1)
    assert [each["failed"] for each in row["by_speaker"].values()] == [0, 1]
    assert "no face found" in output(small, "report.html")


def test_babble_comes_before_other_noise(small):
    write_decoding(small, HEARD, streams="a", snr=0, condition="airport")
    write_decoding(small, HEARD, streams="av", snr=0)
    write_decoding(small, HEARD, streams="av", snr=0, search="greedy")
    screen = report(small, ["compact"])
    assert [row["condition"] for row in rows_of(small)] == ["babble", "airport", "babble"]
    assert re.search(r"unseen +audio +airport 0 dB +2 ", screen)


def test_a_grammar_search_with_other_settings_still_says_grammar(small):
    write_decoding(small, HEARD, search="grammar beam=4")
    assert "clean, with the grammar beam=4" in report(small, ["compact"])


def test_synthetic_results_say_so_and_stand_alone(tmp_path):
    write_corpus(tmp_path, {"unseen": SAID}, synthetic=True)
    crop = CropSpec(height=50, width=100, colour=True)
    write_decoding(tmp_path, HEARD, crop=crop, search="greedy")
    write_crops(tmp_path, SAID, crop)
    screen = report(tmp_path, ["compact"])
    markdown, page = output(tmp_path, "RESULTS.md"), output(tmp_path, "report.html")
    for text in (screen, markdown, page):
        assert "SYNTHETIC" in text
        assert "no grammar" in text
        assert "LipNet" not in text
    titles = re.findall(r"^#.*", markdown, re.MULTILINE) + re.findall(r"<figcaption.*|<img.*", page)
    assert all("SYNTHETIC" in title for title in titles)
    assert "image/jpeg" in page
    assert rows_of(tmp_path)[0]["synthetic"] is True


def test_users_text_stays_text(tmp_path):
    odd = "<b>[red]|*x*&amp;"
    write_corpus(tmp_path, {"unseen": {f"{odd}_1": f"{odd} a"}})
    for tag in (odd, "plain"):
        write_decoding(tmp_path, {f"{odd}_1": "<b> a"}, tag)
    assert odd in report(tmp_path, [odd, "plain"])
    escaped = "&lt;b&gt;[red]|*x*&amp;amp;"
    rendered = MarkdownIt().enable("table").render(output(tmp_path, "RESULTS.md", odd))
    assert f"<td>{escaped}</td>" in rendered
    for html in (rendered, output(tmp_path, "report.html", odd)):
        assert f"<h1>{escaped} on GRID</h1>" in html
        assert "<b>" not in html


@pytest.mark.parametrize("odd", [r"noise $\bad$", "$5 or $6_^", '"><i>:smile:[bold]'])
def test_the_names_of_noises_and_speakers_stay_text(tmp_path, odd):
    said = {f"{odd.replace(' ', '')}_1": f"{odd} a"}
    write_corpus(tmp_path, {"unseen": said})
    for snr in (5, 0):
        write_decoding(tmp_path, dict.fromkeys(said, "a"), streams="a", snr=snr, condition=odd)
    assert odd in report(tmp_path, ["compact"])
    rendered = MarkdownIt().enable("table").render(output(tmp_path, "RESULTS.md"))
    for page in (rendered, output(tmp_path, "report.html")):
        assert f"{odd} 0 dB" in unescape(page)
        assert "<i>" not in page


def test_a_word_with_dollar_signs_can_be_drawn(tmp_path):
    write_corpus(tmp_path, {"unseen": {"s1_a": r"$\bad$", "s1_b": "b"}}, task="words")
    heard = {"s1_a": "b", "s1_b": "b"}
    write_decoding(tmp_path, heard, streams="a", snr=0, condition=r"noise $\bad$")
    report(tmp_path, ["compact"])
    assert 'alt="Confusion matrix' in output(tmp_path, "report.html")


def test_the_page_defines_the_protocols_and_shows_errors_in_the_loudest_noise(typical):
    page = output(typical[0], "report.html")
    assert "Overlapped: the test speakers are in the training set too" in page
    analysed = re.findall(r"<summary>unseen, (.*), grammar search", page)
    assert analysed == [
        *(f"{streams}, clean" for streams in ("video", "audio", "both")),
        *(f"{streams}, babble -5 dB" for streams in ("audio", "both")),
    ]


def test_models_with_their_own_searches_name_them_below_the_table(small):
    write_decoding(small, HEARD, "compact")
    write_decoding(small, HEARD, "hybrid", search="joint+grammar")
    headline = report(small, ["compact", "hybrid"]).split("\n\n")[0]
    assert "Search of compact: grammar.\nSearch of hybrid: joint+grammar." in headline
    assert headline.count("joint") == 1


def test_nothing_is_cut_from_a_crowded_screen(small):
    tags = ["ж" * 120, "語" * 40]
    for tag, snr in product(tags, range(-15, 15, 3)):
        write_decoding(small, HEARD, tag, streams="a", snr=snr, condition="street_noise_" * 3)
    write_decoding(small, dict.fromkeys(SAID, ""), tags[0], search="greedy")
    screen = report(small, tags)
    assert max(map(cell_len, screen.split("\n"))) <= 100
    assert "…" not in screen
    assert screen.count("ж") % 120 == screen.count("語") % 40 == 0
    assert len(re.findall(r" 8\.3\b", screen)) == 2 + 20


def test_nothing_decoded_names_stage_4(small):
    with pytest.raises(UserError, match="run stage 4"):
        report(small, ["compact"])


def test_a_missing_hypothesis_is_refused(small):
    write_decoding(small, {"s1_a": "set"})
    with pytest.raises(UserError, match="'s2_a'"):
        report(small, ["compact"])


def test_damage_is_repeated_for_the_other_stream_and_fusion_is_judged(tmp_path):
    said = {f"s1_{n}": "yes" for n in range(100)}
    write_corpus(tmp_path, {"unseen": said})
    for streams, condition, snr, errors in [
        ("v", "clean", None, 20),
        ("v", "covered", None, 60),
        ("a", "babble", 0, 30),
        ("a", "babble", -10, 90),
        ("av", "babble", 0, 10),
        ("av", "babble", -10, 50),
        ("av", "babble+covered", 0, 30),
        ("av", "babble+late=120", 0, 21),
    ]:
        damage = condition.removeprefix("babble").removeprefix("clean").lstrip("+") or None
        heard = said | {f"s1_{n}": "no" for n in range(errors)}
        write_decoding(
            tmp_path, heard, streams=streams, condition=condition, snr=snr, damage=damage
        )
    screen = report(tmp_path, ["compact"])
    rows = {(r["streams"], r["condition"], r["snr"]): r for r in rows_of(tmp_path)}
    assert [rows[view, "babble+covered", 0]["wer"] for view in ("v", "a", "av")] == [60, 30, 30]
    assert [rows[view, "babble+late=120", 0]["wer"] for view in ("v", "a")] == [20, 30]
    verdicts = [row["against_better_stream"] for key, row in rows.items() if key[0] == "av"]
    assert [(each["streams"], each["difference"], each["verdict"]) for each in verdicts] == [
        ("v", -10, "better"),
        ("v", 30, "worse"),
        ("a", 0, "no different"),
        ("v", 1, "no different"),
    ]
    assert rows["av", "babble", 0]["lip_gain"] == {"db": 5, "bound": None}
    assert re.search(r"unseen +babble +5\.0 +positive", screen)
    assert "the size of the gain is not known" in " ".join(screen.split())
    assert re.search(r"covered +video +60\.0 +60\.0\nunseen +covered +both +- +30\.0\n", screen)
    assert "Worse (unseen): babble -10 dB." in screen
    assert output(tmp_path, "report.html").count("WER against SNR") == 1


def test_the_dev_set_is_labelled_and_comes_last(tmp_path):
    write_corpus(tmp_path, {"unseen": SAID, "dev": {"s1_d": "set"}})
    write_decoding(tmp_path, {"s1_d": "set"}, protocol="dev")
    write_decoding(tmp_path, HEARD)
    screen = " ".join(report(tmp_path, ["compact"]).split())
    assert [(r["protocol"], r["utterances"]) for r in rows_of(tmp_path)] == [
        ("unseen", 2),
        ("dev", 1),
    ]
    assert "dev (both): NOT comparable with published figures. The weights were chosen" in screen
