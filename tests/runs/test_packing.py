import json

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import given, settings
from hypothesis import strategies as st

from mario_ppo.errors import InputError
from mario_ppo.runs.checkpoint import Checkpoint, packed, read_checkpoint, rounded, sha256


def matrix(seed, size, shape=(100, 600)):
    """Its rows differ in size, and the first is all zeros."""
    numbers = np.random.default_rng(seed).normal(0, size, shape)
    return (numbers.T * np.linspace(0, 1, shape[0])).T.astype(np.float32)


@settings(max_examples=20)
@given(seed=st.integers(0, 999), power=st.integers(-7, 3), shape=st.sampled_from([(100, 600), (64, 96, 3, 3)]))
def test_byte_weights_are_near_and_come_back_exactly_from_a_file_of_a_byte_each(tmp_path_factory, seed, power, shape):
    original = matrix(seed, 10.0**power, shape)
    weights = rounded({"layer": original}, byte_weights=True)
    errors, peaks = (np.abs(each).reshape(shape[0], -1).max(1) for each in (weights["layer"] - original, original))
    assert (errors <= peaks / 120 + 1e-7).all()

    path = tmp_path_factory.mktemp("packed") / "model"
    path.write_bytes(Checkpoint({}, weights, {}).to_bytes())
    assert path.stat().st_size < 1.05 * original.size
    for again in read_checkpoint(path).weights, rounded(weights, byte_weights=True):
        np.testing.assert_array_equal(again["layer"], weights["layer"], strict=True)


def test_a_matrix_that_bytes_would_change_is_not_packed():
    exact = rounded({"layer": matrix(0, 1)}, byte_weights=True)["layer"]
    assert packed(exact)
    assert not packed(rounded({"layer": matrix(0, 1)}, byte_weights=False)["layer"])
    assert not packed(exact.astype(np.float32))
    exact[5, 5] = np.inf
    assert not packed(exact)


def test_small_layers_and_running_statistics_are_not_rounded_to_bytes():
    weights = {"head": matrix(0, 1, (7, 256)), "normalizers.0.mean": matrix(0, 1)}
    result = rounded(weights, byte_weights=True)
    np.testing.assert_array_equal(result["head"], weights["head"].astype(np.float16), strict=True)
    np.testing.assert_array_equal(result["normalizers.0.mean"], weights["normalizers.0.mean"], strict=True)


def test_a_file_whose_scales_would_multiply_out_to_a_huge_matrix_is_refused(tmp_path):
    arrays = {"bytes": np.zeros((10**6, 1), np.int8), "scales": np.zeros((1, 10**6), np.float32)}
    layer = {"$packed": [{"$array": name} for name in arrays]}
    contents = json.dumps({"format": 1, "settings": {}, "weights": {"layer": layer}, "progress": {}})
    safetensors.numpy.save_file(arrays, tmp_path / "model", {"mario_ppo": contents, "sha256": sha256(arrays, contents)})
    with pytest.raises(InputError, match="is damaged"):
        read_checkpoint(tmp_path / "model")
