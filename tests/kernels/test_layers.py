"""Our layers beside torch's: with the processor's vector instructions, and in plain C."""

import importlib.util
import subprocess
import sysconfig
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from torch import nn

from mario_ppo.base.batch import Spec
from mario_ppo.config import Config
from mario_ppo.kernels import layers
from mario_ppo.kernels.network import Network
from mario_ppo.learning.networks.actor_critic import make_policy
from mario_ppo.learning.networks.chain import Chain, ChannelsLast, Patches, Scale
from mario_ppo.learning.networks.encoders import ENCODERS
from mario_ppo.learning.settings import NetworkSettings
from tests.helpers import made_once

pytestmark = pytest.mark.skipif(not layers.IS_BUILT, reason="the C code was not built, or needs another processor")

OWN_ENCODERS = [name for name, make in ENCODERS.items() if isinstance(make((1, 36, 36), 1), Chain)]


def build_in_plain_c(folder):
    folder.mkdir()
    sources = Path(layers.__file__).parent.glob("core/*.c")
    flags = "-shared", "-fPIC", "-O1", "-DPLAIN_C", "-DPY_SSIZE_T_CLEAN", f"-I{sysconfig.get_path('include')}"
    subprocess.run(["cc", *flags, *sources, "-o", folder / "_core.so"], check=True)


@pytest.fixture(params=["vectors", "plain C"])
def core(request, monkeypatch, tmp_path_factory):
    if request.param == "plain C":
        folder, _ = made_once(tmp_path_factory, "plain-c", build_in_plain_c)
        spec = importlib.util.spec_from_file_location("_core", folder / "_core.so")
        monkeypatch.setattr(layers, "_core", importlib.util.module_from_spec(spec))


def pictures(count, shape, seed=0):
    random = np.random.default_rng(seed)
    return random.integers(256, size=(count, *shape), dtype=np.uint8) * (random.random((count, *shape)) < 0.3)


def assert_as_in_torch(chain, images):
    """Floats in place of bytes make a chain use torch's own layers."""
    results = []
    for given_as in torch.from_numpy(images), torch.from_numpy(images).float():
        features = chain(given_as)
        loss = (features * torch.arange(features.numel()).sin().view(features.shape)).sum()
        results.append([features, *torch.autograd.grad(loss, list(chain.parameters()))])
    assert results[0][0].grad_fn is not None
    for ours, theirs in zip(*results, strict=True):
        assert ours.shape == theirs.shape and (ours - theirs).norm() <= 1e-4 * theirs.norm() + 1e-7


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    count=st.sampled_from([1, 3, 40]),
    shape=st.tuples(st.integers(1, 5), st.integers(24, 35), st.integers(24, 35)),
    first=st.sampled_from([3, 4, 8]),
    widths=st.tuples(st.sampled_from([1, 12, 16, 32, 70]), st.sampled_from([5, 32, 64]), st.sampled_from([7, 130])),
    second=st.tuples(st.integers(1, 4), st.integers(1, 2), st.integers(0, 2)),
    channels_last=st.booleans(),
)
def test_any_chain_gives_torchs_features_and_gradients(core, count, shape, first, widths, second, channels_last):
    torch.manual_seed(0)
    reading = [Scale(), nn.Conv2d(shape[0], widths[0], 3, 2, 1), nn.ReLU()]
    front = reading if first == 3 else [Patches(shape[0], widths[0], first)]
    front += [nn.Conv2d(*widths[:2], *second), nn.ReLU(), *[ChannelsLast()] * channels_last, nn.Flatten()]
    flat = nn.Sequential(*front)(torch.zeros(1, *shape)).shape[1]
    assert_as_in_torch(Chain(*front, nn.Linear(flat, widths[2])), pictures(count, shape))


def test_threads_share_a_batch_with_the_same_result(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    torch.manual_seed(0)
    assert_as_in_torch(ENCODERS["wide"]((4, 48, 64), 32), pictures(50, (4, 48, 64)))


@pytest.mark.parametrize("encoder", OWN_ENCODERS)
def test_a_network_chooses_as_torchs_policy_does_and_each_row_as_it_would_alone(core, encoder):
    spec = Config().task.spec
    policy, random = make_policy(spec, NetworkSettings(encoder=encoder, hidden=40), 0), np.random.default_rng(0)
    weights = policy.weights()
    policy.load_weights(
        {name: (each + random.normal(0, 0.02, each.shape)).astype("f") for name, each in weights.items()}
    )
    policy.temperature, noise = 0.5, random.random((9, 1), np.float32)
    seen = {"frames": pictures(9, (4, 48, 64)), "past_actions": random.integers(2, size=(9, 8, 7), dtype=np.uint8)}

    network = policy.quickest()
    ours, theirs = network.choose(seen, noise), policy.choose(seen | {"frames": seen["frames"].astype("f")}, noise)
    assert isinstance(network, Network) and ours.actions.tolist() == theirs.actions.tolist()
    np.testing.assert_allclose(ours.log_probs, theirs.log_probs, atol=1e-4)
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-4)
    assert network.choose(seen, None).actions.tolist() == theirs.log_probs.argmax(1).tolist()

    for row in range(9):
        alone = network.choose({name: part[row : row + 1] for name, part in seen.items()}, noise[row : row + 1])
        assert (alone.log_probs[0].tolist(), alone.values[0]) == (ours.log_probs[row].tolist(), ours.values[row])


@pytest.mark.parametrize(
    "options", [{"lstm": True}, {"separate_critic": True}, {"normalize_observations": True}, {"encoder": "impala"}]
)
def test_any_other_policy_plays_in_torch(options):
    policy = make_policy(Spec({"frames": ((1, 16, 16), "uint8")}, 2), NetworkSettings(hidden=4, **options), 0)
    assert policy.quickest() is policy


def test_arrays_that_do_not_fit_are_refused():
    layer = layers.Weighted(layers.Layer("any"), np.zeros((3, 5), np.float32), np.zeros(3, np.float32))
    for inputs in np.zeros((2, 4), np.float32), np.zeros((2, 5)):
        with pytest.raises(ValueError, match="do not fit"):
            layer.forward(inputs)
