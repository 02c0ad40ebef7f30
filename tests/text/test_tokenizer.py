import pickle
import random
import string
from itertools import product
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from avsr.errors import UserError
from avsr.text.grammar import Grammar
from avsr.text.tokenizer import BLANK, WORD_START, TokenConfig, Tokenizer

KINDS = ["word", "character", "sentencepiece"]
GRID = Grammar.read(Path(__file__).parents[2] / "egs/grid/conf/grammar.txt")
PIECES = TokenConfig(kind="sentencepiece", size=5049)

any_script = st.characters(exclude_categories=["Cs", "Cc"], exclude_characters="\u2581\u2585")
texts = st.lists(st.text(any_script, max_size=30), max_size=6)


def grid_sentences(count=300):
    rng = random.Random(0)
    return [" ".join(map(rng.choice, GRID.slots.values())) for _ in range(count)]


def imported(*pieces):
    return Tokenizer(PIECES, ["<blank>", "<unk>", *(p.replace("_", "▁") for p in pieces), "<eos>"])


@pytest.mark.parametrize("kind", KINDS)
@given(texts)
@example(["ﬁn Ⅳ ① \uff46 e\u0301 é É", "می\u200cروم 你好 नमस्ते 👩\u200d👧 \ufeffa \ufffd"])
@example(["<blank> <unk> <eos> a<blank>b <s>"] * 5)
@example(["a\tb\u00a0c  d\n", "long " * 2000 + "z"])
def test_training_text_comes_back_unchanged_from_a_saved_tokenizer(tmp_path_factory, kind, text):
    config, folder = TokenConfig(kind=kind), tmp_path_factory.mktemp("tokens")
    fitted = Tokenizer.fit(config, iter(text))
    fitted.save(folder)
    loaded = Tokenizer.load(config, folder)
    assert loaded.tokens == fitted.tokens
    for sentence in text:
        ids = loaded.encode(sentence)
        assert ids == fitted.encode(sentence) and BLANK not in ids
        assert loaded.decode(ids) == " ".join(sentence.split())
        words = loaded.words(ids)
        assert [at for _, positions in words for at in positions] == list(range(len(ids)))
        assert all([ids[at] for at in where] == loaded.spell(word) for word, where in words)


@pytest.mark.parametrize("kind", KINDS)
def test_any_word_is_spelt_exactly_or_not_at_all(kind):
    tokenizer = Tokenizer.fit(TokenConfig(kind=kind), grid_sentences())

    @given(st.text("binBé▁<>", min_size=1, max_size=5))
    def check(word):
        assert tokenizer.decode(tokenizer.spell(word)) in (word, "")

    check()
    assert tokenizer.spell("biné") == []
    assert bool(tokenizer.spell("nib")) == (kind != "word")


def test_word_tokens_are_the_sorted_words():
    assert Tokenizer.fit(TokenConfig(), ["b a", "a"]).tokens == ["<blank>", "▁a", "▁b"]


def test_an_alphabet_fixes_the_characters():
    config = TokenConfig(kind="character", alphabet=" " + string.ascii_lowercase + "a")
    assert len(Tokenizer.fit(config, ["bin"])) == config.nominal_size == 28


def test_pieces_cover_the_alphabet():
    config = TokenConfig(kind="sentencepiece", alphabet=string.ascii_lowercase)
    tokenizer = Tokenizer.fit(config, ["bin blue"])
    assert tokenizer.decode(tokenizer.encode("quartz")) == "quartz"


@pytest.mark.parametrize("kind", KINDS)
def test_text_outside_the_alphabet_or_the_size_is_refused(kind):
    with pytest.raises(UserError, match=r"alphabet lacks 'é'.*'abé'"):
        Tokenizer.fit(TokenConfig(kind=kind, alphabet="abc"), ["a abé"])
    with pytest.raises(UserError, match=r"tokens\.size is 4, but .* needs [56]"):
        Tokenizer.fit(TokenConfig(kind=kind, size=4), ["a b c d"])


@pytest.mark.parametrize(
    ("kind", "word"),
    [("character", "a▁b"), ("sentencepiece", "a▁b"), ("sentencepiece", "a\0b")],
)
def test_a_word_that_would_be_lost_is_refused(kind, word):
    with pytest.raises(UserError, match="cannot write 'a"):
        Tokenizer.fit(TokenConfig(kind=kind), [f"some {word} text"])


def test_nominal_sizes():
    assert PIECES.nominal_size == 5049
    assert TokenConfig().nominal_size == len(Tokenizer.fit(TokenConfig(), grid_sentences()))


@pytest.mark.parametrize("size", [28, 29, 40, 5049])
def test_size_is_an_upper_bound(size):
    tokenizer = Tokenizer.fit(TokenConfig(kind="sentencepiece", size=size), grid_sentences())
    assert len(tokenizer) == size or 40 < len(tokenizer) < 200 < size


def test_pieces_are_learnt_quietly_and_the_same_each_time(tmp_path, capfd):
    for name in "ab":
        tokenizer = Tokenizer.fit(PIECES, grid_sentences())
        tokenizer.save(tmp_path / name)
    assert len(tokenizer.spell("please")) < len("please")
    for name in ("tokens.txt", "sentencepiece.model"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    assert capfd.readouterr() == ("", "")


def test_a_size_that_sentencepiece_refuses_gives_one_line():
    with pytest.raises(UserError, match="SentencePiece cannot learn"):
        Tokenizer.fit(TokenConfig(kind="sentencepiece", size=2**40), ["bin blue"])


@pytest.mark.parametrize("content", [b"", b"not a model"])
def test_a_damaged_model_is_named(tmp_path, content):
    Tokenizer.fit(PIECES, ["bin blue"]).save(tmp_path)
    (tmp_path / "sentencepiece.model").write_bytes(content)
    with pytest.raises(UserError, match=r"sentencepiece\.model: damaged"):
        Tokenizer.load(PIECES, tmp_path)


def test_saving_leaves_no_model_of_another_vocabulary(tmp_path):
    Tokenizer.fit(PIECES, ["bin blue"]).save(tmp_path)
    imported("_BIN").save(tmp_path)
    assert Tokenizer.load(PIECES, tmp_path).spell("BIN") == [2]


@pytest.mark.parametrize("kind", KINDS)
def test_a_tokenizer_reaches_a_spawned_worker(kind):
    tokenizer = Tokenizer.fit(TokenConfig(kind=kind), ["bin blue"])
    assert pickle.loads(pickle.dumps(tokenizer)).encode("blue bin") == tokenizer.encode("blue bin")


def test_changing_a_spelling_does_not_change_the_next():
    tokenizer = Tokenizer.fit(TokenConfig(), ["bin"])
    tokenizer.spell("bin").append(7)
    assert tokenizer.spell("bin") == [1]


def test_special_tokens_write_nothing():
    tokenizer = imported("_", "_CAF", "S")
    unknown, start, caf, s, end = range(1, 6)
    ids = [end, unknown, caf, unknown, s, start, unknown, BLANK, caf, end]
    assert tokenizer.words(ids) == [("CAFS", range(2, 5)), ("CAF", range(8, 9))]
    assert tokenizer.spell("<unk>") == tokenizer.spell("CAF<eos>") == []


def test_an_imported_vocabulary_spells_a_grammar_in_its_own_case():
    tokenizer = imported("_", "_B", "_BL", "_BIN", "LUE", "U", "I", "N")
    assert tokenizer.decode(tokenizer.encode("bin Blue red IN")) == "BIN BLUE IN"


@given(
    st.sets(st.from_regex(r"_?[ab]{1,3}|_", fullmatch=True)), st.text("ab", min_size=1, max_size=5)
)
def test_an_imported_vocabulary_spells_with_the_fewest_pieces(pieces, word):
    tokenizer, lengths = imported(*sorted(pieces)), []
    for cuts in product(["", " "], repeat=len(word)):
        split = (WORD_START + "".join(map(str.__add__, cuts, word))).split()
        if set(split) <= set(tokenizer.tokens):
            lengths.append(len(split))
    assert len(tokenizer.spell(word)) == min(lengths, default=0)
    assert tokenizer.decode(tokenizer.spell(word)) == (word if lengths else "")
