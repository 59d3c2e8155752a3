import dataclasses
import json

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.errors import InputError
from mario_ppo.runs import checkpoint as module
from mario_ppo.runs.checkpoint import Checkpoint, DamagedCheckpoint, read_checkpoint
from mario_ppo.runs.folder import RunFolder

SAMPLE = Checkpoint({"lr": 0.1}, {"w": np.arange(6.0).reshape(2, 3).T}, {"update": 3}, {}, {"a": {"b": np.array(2.0)}})
CONTENT = SAMPLE.to_bytes()


def read(folder, content):
    (folder / "c.safetensors").write_bytes(content)
    return read_checkpoint(folder / "c.safetensors")


def test_a_checkpoint_reads_back(tmp_path):
    back = read(tmp_path, CONTENT)
    assert (back.settings, back.progress, back.training["a"]["b"].shape) == ({"lr": 0.1}, {"update": 3}, ())
    assert np.array_equal(back.weights["w"], SAMPLE.weights["w"])


@given(st.integers(0, len(CONTENT) - 1), st.integers(1, 255))
def test_no_changed_byte_and_no_truncation_goes_unnoticed(tmp_path_factory, place, change):
    damaged = bytearray(CONTENT)
    damaged[place] ^= change
    for content in CONTENT[:place], bytes(damaged):
        with pytest.raises(DamagedCheckpoint):
            read(tmp_path_factory.getbasetemp(), content)


def test_a_newer_format_is_refused_and_is_not_taken_for_damage(tmp_path, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(module, "FORMAT", module.FORMAT + 1)
        newer = SAMPLE.to_bytes()
    with pytest.raises(InputError, match=r"newer.*upgrade") as caught:
        read(tmp_path, newer)
    assert not isinstance(caught.value, DamagedCheckpoint)


def test_a_size_that_the_file_only_claims_is_not_allocated(tmp_path):
    header = json.dumps({"w": {"dtype": "F32", "shape": [2**40], "data_offsets": [0, 2**42]}}).encode()
    with pytest.raises(DamagedCheckpoint, match="truncated"):
        read(tmp_path, len(header).to_bytes(8, "little") + header)


def test_another_programs_safetensors_is_foreign(tmp_path):
    with pytest.raises(InputError, match="not a mario-ppo checkpoint"):
        read(tmp_path, safetensors.numpy.save({"w": np.zeros(1)}))


def test_our_own_checkpoints_are_limited_only_by_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MAX_BYTES", 10)
    assert read(tmp_path, CONTENT).progress == {"update": 3}


def test_a_huge_file_of_another_kind_is_refused_by_its_first_bytes(tmp_path):
    with (tmp_path / "film").open("wb") as file:
        file.truncate(3 * 2**30)
    with pytest.raises(InputError, match="not a mario-ppo checkpoint"):
        read_checkpoint(tmp_path / "film")


def saved_at(path, *updates):
    folder = RunFolder(path)
    for update in updates:
        folder.write_latest(dataclasses.replace(SAMPLE, progress={"update": update}))
    return RunFolder(path)


def test_a_checkpoint_that_could_not_be_read_is_not_taken_for_damaged(tmp_path, monkeypatch):
    folder = saved_at(tmp_path, 1, 2)
    with monkeypatch.context() as patch:
        patch.setattr(module, "usable_memory", lambda: 10)
        with pytest.raises(InputError, match=r"too little memory to read .*latest"):
            folder.read_latest()
    folder.latest.unlink()
    folder.latest.mkdir()
    with pytest.raises(InputError, match=r"latest\.safetensors is a folder"):
        folder.read_latest()


def test_a_damaged_checkpoint_is_kept_and_never_means_starting_again(tmp_path):
    folder = saved_at(tmp_path, 0, 5)
    folder.latest.write_bytes(b"damaged")
    with pytest.raises(InputError, match=r"No other one .* holds any training"):
        folder.read_latest()
    folder.write_numbered(SAMPLE, keep=1)
    folder.write_latest(folder.read_latest())
    assert read_checkpoint(folder.latest).progress == {"update": 3}
    assert (folder.checkpoints / "latest.kept-1.safetensors").read_bytes() == b"damaged"
