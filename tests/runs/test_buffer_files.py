import numpy as np
import pytest

from mario_ppo.base.batch import Spec
from mario_ppo.learning.off_policy.buffer import ReplayBuffer
from mario_ppo.runs import buffer_files
from mario_ppo.runs.buffer_files import BufferFiles

CAPACITY, CONSOLES, STEPS = 50, 2, 5


class Run:
    """Two endless episodes, whose observations and rewards are the number of the step."""

    def __init__(self, folder, count=0):
        self.buffer = ReplayBuffer(Spec({"time": ((1,), "float32")}, 1, continuous=True), CAPACITY, CONSOLES)
        self.files, self.time = BufferFiles(folder, self.buffer), count * 100
        self.files.load(count)

    def play(self):
        times = np.tile(self.time + np.arange(STEPS + 1.0)[:, None, None], (1, CONSOLES, 1))
        self.buffer.add({"time": times}, times[:-1], times[:-1, :, 0], np.zeros((STEPS, CONSOLES), bool), [])
        self.time += STEPS
        return self.buffer.count

    def save(self):
        self.files.write(self.buffer.count)
        self.files.prune()
        return self.buffer.count

    def steps(self):
        """The times of the steps that can be drawn. Each must lead to the time after it."""
        places = np.flatnonzero(self.buffer.has_step)
        times, later = self.buffer.observations["time"][:, 0], self.buffer.returns(places, 1, 1).later
        assert (times[later] == times[places] + 1).all() and (self.buffer.rewards[places] == times[places]).all()
        return sorted(times[places])


def contents(folder):
    return {path: (path.stat().st_ino, path.stat().st_size) for path in folder.iterdir()}


def test_each_save_adds_one_small_file_and_the_last_two_saves_can_be_loaded(tmp_path):
    run, saved = Run(tmp_path), []
    for _ in range(20):
        before = contents(tmp_path)
        run.play()
        saved.append((run.save(), run.steps()))
        assert len(contents(tmp_path).items() - before.items()) == 1
    assert len(contents(tmp_path)) <= 7
    for count, steps in saved[-1], saved[-2]:
        assert Run(tmp_path, count).steps() == steps


def test_a_resumed_run_adds_to_the_buffer_without_joining_the_episodes(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(buffer_files, "_FILE_BYTES", 100)
    first = Run(tmp_path)
    first.play()
    count = first.save()
    first.files.write(first.play())  # and it is killed before the checkpoint
    second = Run(tmp_path, count)
    second.play()
    assert Run(tmp_path, second.save()).steps() == sorted([*range(5), *range(1200, 1205)] * 2)
    assert not caplog.text


def test_a_save_in_the_middle_of_the_next_update_stores_nothing_of_it(tmp_path):
    run = Run(tmp_path)
    *_, count, _ = (run.play() for _ in range(8))
    run.files.write(count)
    assert Run(tmp_path, count).steps() == sorted([*range(16, 35)] * 2)


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-1])])
def test_a_lost_file_costs_only_its_own_steps(tmp_path, caplog, damage):
    run = Run(tmp_path)
    for _ in range(3):
        run.play()
        count = run.save()
    damage(sorted(tmp_path.iterdir())[1])
    assert Run(tmp_path, count).steps() == sorted([*range(5), *range(10, 15)] * 2)
    assert "8 entries of the replay buffer" in caplog.text
