"""Machines with a GPU, as torch and nvidia-smi would describe them."""

import os
import warnings

import pytest
import torch

from mario_ppo.errors import InputError
from mario_ppo.learning.device import resolve_device
from tests.fake_programs import fake_program

pytestmark = pytest.mark.skipif(os.name != "posix" or torch.cuda.is_available(), reason="plays a GPU with a script")


def old_driver():
    warnings.warn("CUDA initialization: The NVIDIA driver on your system is too old (found 12020). Go", stacklevel=1)
    return False


def no_kernel(*_, **__):
    raise RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore")


@pytest.mark.parametrize(
    ("card", "cuda", "available", "cause", "remedy"),
    [
        ("GTX 1080, 580.1, 6.1", "13.0", lambda: True, "no kernel image", "+cu126 --index-url"),
        ("RTX 3060, 535.1, 8.6", "13.0", old_driver, "driver on your system is too old", "+cu126 --index-url"),
        ("RTX 3060, 470.1", "13.0", old_driver, "too old", "update the NVIDIA driver to 525"),
        ("RTX 5090, 575.1, 12.0", "13.0", old_driver, "too old", "update the NVIDIA driver to 580"),
        ("RTX 4090, 581.15, 8.9", None, lambda: False, "this build has no CUDA", "+cu130 --index-url"),
    ],
)
def test_a_card_that_torch_cannot_use_is_named_with_its_remedy(
    cli, tmp_path, monkeypatch, caplog, card, cuda, available, cause, remedy
):
    fake_program(tmp_path, monkeypatch, "nvidia-smi", f"echo '{card}'")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    monkeypatch.setattr(torch.cuda, "is_available", available)
    monkeypatch.setattr(torch, "ones", no_kernel)
    monkeypatch.setattr("mario_ppo.cli.doctor._boot", lambda _: ("skipped", ""))

    assert resolve_device("auto").type == "cpu"
    with pytest.raises(InputError) as refusal:
        resolve_device("cuda")
    for said in caplog.text, str(refusal.value), cli("doctor")[1]:
        assert all(part in said for part in (card.partition(",")[0], cause, remedy))


def test_a_machine_without_a_card_trains_on_the_cpu_without_a_word(tmp_path, monkeypatch, caplog):
    fake_program(tmp_path, monkeypatch, "nvidia-smi", "exit 9")
    assert (resolve_device("auto").type, caplog.text) == ("cpu", "")


def test_more_ranks_than_gpus_get_a_remedy_that_works(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    with pytest.raises(InputError, match="--nproc-per-node 1, or --device cpu"):
        resolve_device("auto")
    assert resolve_device("cpu").type == "cpu"
