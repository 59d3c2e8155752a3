import multiprocessing
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from mario_ppo.config import Config
from mario_ppo.errors import RunError
from mario_ppo.workers.pool import Pool
from tests.toys import Toy


def history(task, workers, steps=8):
    seen = []
    with Pool(task, 5, seed=1, workers=workers, hang_seconds=2) as pool:
        pool.load()
        for number, actions in enumerate(np.random.default_rng(0).integers(2, size=(steps, 5))):
            step = pool.step(actions)
            shown = [array.tobytes() for array in pool.observations.values()]
            seen.append((step.rewards.tolist(), [(e.slot, e.steps) for e in step.episodes], shown))
            if number == 1:
                pool.states()
    return seen


def test_the_number_of_workers_changes_nothing():
    task = Config().updated({"max_episode_steps": 7}).task
    assert history(task, 0, 20) == history(task, 3, 20)
    assert not multiprocessing.active_children()


def test_workers_are_processes_of_their_own_without_torch():
    with Pool(Toy(), 4, seed=0, workers=2) as pool:
        pool.load()
        states = pool.states()
    assert len({state["pid"] for state in states}) == 2
    assert not any(state["has_torch"] for state in states)


@pytest.mark.parametrize(("fault", "cause"), [("exit", "exit code 3"), ("hang", "no answer"), ("raise", "real cause")])
def test_a_failed_worker_is_replaced_with_nothing_lost(tmp_path, caplog, fault, cause):
    assert history(Toy(fault=fault, fault_marker=tmp_path / "once"), 2) == history(Toy(), 0)
    assert [cause in record.message for record in caplog.records] == [True]
    assert not multiprocessing.active_children()


def test_repeated_failures_stop_with_the_real_cause():
    with pytest.raises(RunError, match=r"worker 1 failed 4 times.*ValueError: the real cause"):
        history(Toy(fault="raise"), 2)
    assert not multiprocessing.active_children()


def test_a_small_dev_shm_is_avoided(monkeypatch, tmp_path):
    """A folder that reports no free space stands in for a full /dev/shm."""
    from multiprocessing import heap

    monkeypatch.setattr(heap.Arena, "_dir_candidates", ["/proc"], raising=False)
    monkeypatch.setattr(heap.BufferWrapper, "_heap", heap.Heap())
    assert history(Toy(), 2) == history(Toy(), 0)


def test_a_program_that_never_closes_its_pool_still_exits():
    program = "from mario_ppo.workers.pool import Pool; from tests.toys import Toy; Pool(Toy(), 1, 0, 1).load()"
    assert subprocess.run([sys.executable, "-c", program], timeout=60, cwd=Path(__file__).parents[2]).returncode == 0
