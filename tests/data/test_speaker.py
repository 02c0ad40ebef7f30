import torch
from hypothesis import given
from hypothesis import strategies as st

from avsr.data.augment.speaker import perturb_faces, perturb_voices

seeds = st.integers(0, 999)


@given(seeds, st.integers(1, 3))
def test_frames_without_a_face_do_not_bear_on_the_perturbation(seed, count):
    pictures, present = torch.rand(3, 5, 1, 8, 10), torch.rand(3, 5) < 0.6
    results = []
    for x in (pictures, pictures * present[..., None, None, None]):
        torch.manual_seed(seed)
        results.append(perturb_faces(x, present, count)[present[:count]])
    torch.testing.assert_close(*results)


def test_a_quarter_of_the_perturbed_faces_have_inverted_contrast():
    torch.manual_seed(0)
    flashes = torch.tensor([0.2, 0.6]).view(1, 2, 1, 1, 1).expand(400, 2, 1, 8, 10)
    first, second = perturb_faces(flashes, torch.ones(400, 2, dtype=bool), 400).mean((2, 3, 4)).T
    assert 0.18 < (first > second).float().mean() < 0.32


@given(seeds)
def test_another_voice_moves_a_peak_a_little_and_alike_in_every_frame(seed):
    torch.manual_seed(seed)
    spectra = torch.full((4, 3, 4, 40), -15.0)
    spectra[..., 20] = 0
    peaks = perturb_voices(spectra).argmax(-1).flatten(1)
    assert (peaks == peaks[:, :1]).all()
    assert 18 <= peaks.min() <= peaks.max() <= 23


def test_another_voice_takes_memory_in_proportion_to_the_spectra():
    spectra = torch.zeros(2, 100, 4, 201)
    with torch.profiler.profile(profile_memory=True, acc_events=True) as profile:
        perturb_voices(spectra)
    assert max(each.cpu_memory_usage for each in profile.events()) <= 2 * spectra.nbytes
