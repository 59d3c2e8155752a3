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


def test_a_newer_format_is_refused_and_is_not_taken_for_damage(tmp_path):
    newer = dataclasses.replace(SAMPLE, format=module.FORMAT + 1).to_bytes()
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
