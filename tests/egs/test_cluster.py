"""The recipe on a real Slurm."""

import shutil

import pytest

from tests import slurm
from tests.egs import tiny

CMD = """
backend=slurm
cpu_sbatch=--time=30 train_sbatch=--time=30 decode_sbatch=--time=30
"""


@pytest.mark.slow
def test_a_recipe_ends_through_a_requeue_of_its_training_on_two_nodes(real_data, tmp_path, avsr):
    out = tmp_path / "my results"
    command = tiny.make_recipe(tmp_path, real_data, CMD)
    command += ["--out", out, "--nj=2", "--num-nodes=2"]
    with slurm.running(), tiny.started(command) as process:
        slurm.until(lambda: process.poll() or any(out.glob("exp/*/*/checkpoints/[!.]*.ckpt")), 900)
        assert process.returncode is None, process.communicate()[1]
        [job] = slurm.queue()
        slurm.ask("scancel", "--signal=USR2", job)  # as Slurm does before the time limit
        table, said = process.communicate()
        assert process.returncode == 0, said
        assert "Restarts=1" in slurm.ask("scontrol", "show", "job", job)
    [log] = out.glob(f"log/train/*/{job}_0_log.out")
    assert "2 processes" in log.read_text() and "resuming from" in log.read_text()
    assert "WER" in table and len(list(out.glob("log/decode/*/*.out"))) == 2
    assert all(any(out.glob(f"log/{stage}/*/*.out")) for stage in ("roi", "features"))

    shared = tiny.hypotheses(out)
    shutil.rmtree(out / "exp/tiny/partial/decode")
    assert avsr("decode", "--out", out, "--tag=tiny", "--snr=clean,0", "--ngpu=0").status == 0
    assert tiny.hypotheses(out) == shared
