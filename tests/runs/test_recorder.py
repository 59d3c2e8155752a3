import numpy as np
import pytest

from mario_ppo.base.heartbeat import Clock
from mario_ppo.errors import InputError
from mario_ppo.runs.checkpoint import Checkpoint, read_checkpoint
from mario_ppo.runs.folder import RunFolder
from mario_ppo.runs.recorder import Recorder, Verdict
from mario_ppo.runs.settings import RunSettings


def test_best_is_never_replaced_by_a_worse_policy_even_after_a_resume(tmp_path):
    folder, kept = RunFolder(tmp_path), []
    for update, score in enumerate([0.2, 0.1, 0.5, 0.4], start=1):
        recorder = Recorder(folder, RunSettings(), Checkpoint({}, {"w": np.zeros(1)}, {}), Clock())
        recorder.record_evaluation(Verdict(update, update, False, False, [score]), {"w": np.array([score])})
        kept.append(read_checkpoint(folder.best).weights["w"][0])
    assert kept == [0.2, 0.2, 0.5, 0.5]


@pytest.mark.parametrize("name", ["reward.pdf", "return.pdf", "held_out.pdf"])
def test_a_new_run_never_draws_over_a_pdf_that_is_there(tmp_path, name):
    (tmp_path / name).touch()
    with pytest.raises(InputError, match=f"already holds {name}"):
        RunFolder(tmp_path).check_unused()
