"""Active speaker detection: how likely each visible face is to be the one that is heard."""

from collections.abc import Sequence

import numpy as np

from avsr.face import synchrony
from avsr.face.scene import Scene

CONTEXT_FRAMES = 20  # the number of frames whose evidence each value sums


def speaking_log_odds(scenes: Sequence[Scene], samples: np.ndarray | None) -> dict[int, np.ndarray]:
    """For each person, the (T,) log odds of being the speaker; NaN where the face is unseen."""
    log_odds = {}
    for person in sorted({person for scene in scenes for person in scene.faces}):
        motion = synchrony.lip_motion(scenes, person)
        values = np.log(synchrony.activity(motion) / synchrony.SPEAKING_ACTIVITY + 1e-6)
        values = values.clip(-1.2, 0.6)
        if samples is not None:
            envelope = synchrony.shifted_envelopes(synchrony.loudness(samples.ravel()))[4]
            values += 2.5 * (synchrony.mouth_opening(motion) * envelope - 0.25)
        seen = [person in scene.faces for scene in scenes]
        log_odds[person] = np.where(seen, 2 * synchrony.gaussian_smooth(values, 8), np.nan)
    return log_odds
