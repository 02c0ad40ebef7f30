"""What a GPU asks of a search, as far as that can be checked without one."""

from unittest.mock import patch

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from avsr.data.batch import Stream, Targets
from avsr.errors import UserError
from avsr.recognizers.config import SavedConfig
from avsr.recognizers.neural.recognizer import NeuralRecognizer
from avsr.recognizers.saved import SavedModel
from avsr.search import transducer
from avsr.search.beam import BeamSearch
from avsr.search.config import SearchConfig
from avsr.search.ctc_prefix import CTCPrefixScorer
from avsr.search.grammar_scorer import ArcTable, GrammarScorer
from avsr.search.scorers import DecoderScorer, LengthBonus
from tests import toy
from tests.models.small import build
from tests.search import test_transducer_search
from tests.search.automata import chain
from tests.search.test_beam import System, assert_same, automata, decoders, lms, seeds, weights

CPU = torch.device("cpu")
META = torch.device("meta")  # its tensors have no values, so nothing can wait for one
clips = st.lists(st.integers(1, 9), min_size=1, max_size=4)


class NothingFromTheHost(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, torch.Tensor)]
        assert all(each.is_meta or not each.ndim for each in tensors), func
        return func(*args, **kwargs or {})


@pytest.mark.parametrize(("decoder", "lm"), [("own end", "transformer"), ("recurrent", "lstm")])
def test_a_step_neither_waits_for_the_device_nor_sends_it_anything(decoder, lm, monkeypatch):
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())  # meta has none
    system = System(0, 9, [7, 4], decoder, lm).to(META)
    output, table = system.output.to(META), ArcTable(chain([1, 2]), 9, CPU)
    for name in ("targets", "leaving", "is_final", "remaining"):
        setattr(table, name, getattr(table, name).to(META))
    with NothingFromTheHost():
        full_scorers = [DecoderScorer(0.5, each, output) for each in (system.decoder, system.lm)]
        full_scorers.append(GrammarScorer(table, output.lengths, output.lengths))
        partial_scorers = [
            CTCPrefixScorer(0.5, system.ctc(output), output.lengths),
            LengthBonus(1, 9, META),
        ]
        search = BeamSearch(full_scorers, partial_scorers, beam=4, pre_beam=6, nbest=2)
        progress = search.step(search.step(search.start(output.lengths)))
    assert progress.ended.tokens.shape == (2, 2, 3)


@settings(max_examples=40)
@given(seeds, clips, decoders, lms, weights, st.none() | automata(), st.integers(2, 6))
def test_no_result_depends_on_how_often_the_search_syncs_with_the_device(
    seed, lengths, decoder, lm, weights, automaton, steps
):
    system = System(seed, 8, lengths, decoder, lm)
    config = SearchConfig(beam=4, nbest=1 + seed % 3, **weights)
    with patch("avsr.search.beam.steps_between_syncs", return_value=steps):
        seldom = system.search(config, automaton)
    for found, expected in zip(seldom, system.search(config, automaton), strict=True):
        assert_same(found, [(each.score, each.tokens) for each in expected])


@settings(max_examples=15)
@given(seeds, clips, st.sampled_from([None, test_transducer_search.GRAMMAR]))
def test_a_transducer_reads_the_same_without_waiting(seed, lengths, automaton):
    head, output = test_transducer_search.make(seed, lengths)
    expected = transducer.transducer_search(head, output, 3, 2, automaton)
    with patch.multiple(
        transducer, steps_between_syncs=lambda _: 4, _predict_some=transducer._predict_all
    ):
        found = transducer.transducer_search(head, output, 3, 2, automaton)
    for paths, others in zip(found, expected, strict=True):
        test_transducer_search.assert_paths(paths, [(tuple(x.tokens), x.score) for x in others])


@pytest.mark.slow
def test_the_decoders_loss_compiles_to_one_graph():
    system = System(0, 9, [7, 4], "transformer")
    targets = Targets(torch.tensor([[1, 2], [3, 0]]), torch.tensor([2, 1]), None)
    decoder, output = system.decoder.to(META).train(), Stream(*system.output).to(META)
    targets = Targets(targets.tokens.to(META), targets.lengths.to(META), None)
    loss = torch.compile(decoder.loss, fullgraph=True, backend="eager")
    assert loss(output, targets).shape == (2,)


@pytest.mark.parametrize("name", ["compact", "words_av"])
def test_frontends_give_the_same_for_a_batch_in_parts(name):
    saved, examples = small_model(name)
    whole, parts = (
        NeuralRecognizer(saved, SearchConfig(precision="fp32", batch_frames=frames), CPU).embed(
            examples, ["video", "audio"]
        )
        for frames in (2400, 1)
    )
    for key, stream in whole.items():
        torch.testing.assert_close(parts[key].zeroed(), stream.zeroed(), atol=1e-4, rtol=1e-4)
        assert parts[key].present.equal(stream.present)


@pytest.mark.parametrize(
    ("place", "setting"),
    [
        ("avsr.models.model.Model.embed", "search.batch_frames"),
        ("avsr.search.searcher.Searcher.__call__", "search.gpu_batch_frames"),
    ],
)
def test_running_out_of_memory_names_the_setting(place, setting):
    saved, examples = small_model("compact")
    with patch(place, side_effect=torch.OutOfMemoryError), pytest.raises(UserError, match=setting):
        NeuralRecognizer(saved, SearchConfig(), CPU).recognize(examples, "av")


def small_model(name):
    model, examples, tokenizer, views = build(name)
    config = SavedConfig.of(toy.scaled_config(name), streams=views)
    return SavedModel(config, model, tokenizer), examples
