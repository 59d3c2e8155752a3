import numpy as np

from mario_ppo.runs.checkpoint import Checkpoint, read_checkpoint
from mario_ppo.runs.clock import Clock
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
