import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mario_ppo.learning.networks.patches import Patches


@pytest.mark.parametrize("kernel", [4, 8])
@given(
    channels=st.integers(1, 6),
    outputs=st.integers(1, 18),
    size=st.sampled_from([(8, 8), (16, 24), (48, 64), (18, 23)]),
    black=st.sampled_from([0, 0.9, 1]),
)
def test_patches_have_the_outputs_and_gradients_of_a_plain_convolution(kernel, channels, outputs, size, black):
    torch.manual_seed(0)
    layer, shape = Patches(channels, outputs, kernel, scale=255), (3, channels, *size)
    images = torch.randint(256, shape, dtype=torch.uint8) * (torch.rand(shape) >= black)
    found, expected = layer(images), torch.conv2d(images / 255, layer.weight, layer.bias, stride=4).relu()
    assert torch.allclose(found, expected, atol=1e-5)
    pull = torch.randn(expected.shape) * ((found > 0) == (expected > 0))  # rounding may move an output across 0
    ours, theirs = (torch.autograd.grad(each, list(layer.parameters()), pull) for each in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_the_c_code_refuses_arrays_of_the_wrong_size():
    _patches = pytest.importorskip("mario_ppo.learning.networks._patches", exc_type=ImportError)
    images, kernel = np.zeros((1, 1, 4, 4), np.uint8), np.zeros((17, 16), np.float32)
    with pytest.raises(ValueError, match="do not fit"):
        _patches.forward(images.shape, 3, images, kernel, np.zeros(3, np.float32))
