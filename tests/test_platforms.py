"""What the installer, torchrun, Ray, torch.compile and Colab need from us, with stand-ins for the absent ones."""

import contextlib
import importlib.metadata
import json
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import tomllib
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from packaging.requirements import Requirement
from torch import distributed

from mario_ppo.base.nvidia import pip_arguments
from mario_ppo.campaign import executors
from mario_ppo.errors import RunError
from mario_ppo.learning.device import find_obstacle
from mario_ppo.trainer import ranks
from mario_ppo.trainer.launch import known_cause
from tests.fake_programs import fake_program
from tests.loopback import VARIABLES
from tests.running import alive, started, summary, wait_for_updates

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs bash and POSIX signals")


def ensure_installed(folder, system="linux-gnu"):
    """Runs the installer on a .venv whose pip only prints what it was asked."""
    script = f"source scripts/environment.sh; OSTYPE={system}; VENV=$0; BIN=$0; ensure_installed"
    (folder / "asked").write_text("")
    done = subprocess.run(["bash", "-ec", script, folder], cwd=ROOT, capture_output=True, text=True)
    return done, (folder / "asked").read_text()


def test_a_venv_from_a_login_node_gets_the_build_that_a_gpu_node_needs_and_keeps_it(tmp_path, monkeypatch):
    pip = f'[ "$2" = pip ] || exec {sys.executable} "$@"; echo "$@" >>{tmp_path}/asked; [ "$3" != show ]'
    fake_program(tmp_path, monkeypatch, "python", pip)
    builds = []
    for card in "", "V100, 580.1, 7.0", "V100, 580.1, 7.0", "", "A100, 580.1, 8.0", "V100, 580.1, 7.0":
        fake_program(tmp_path, monkeypatch, "nvidia-smi", f"echo '{card}'" if card else "exit 9")
        builds.append([word.partition("+")[2] for word in ensure_installed(tmp_path)[1].split() if "torch==" in word])
    assert builds == [["cpu"], ["cu126"], [], [], ["cu130"], ["cu126"]]


def test_a_gpu_node_that_cannot_download_goes_on_with_what_is_installed_and_says_so(tmp_path, monkeypatch):
    python = f'[ "$2" = pip ] || exec {sys.executable} "$@"; '
    fake_program(tmp_path, monkeypatch, "python", python + "exit 0")
    fake_program(tmp_path, monkeypatch, "nvidia-smi", "exit 9")
    ensure_installed(tmp_path)
    fake_program(tmp_path, monkeypatch, "python", python + "exit 1")
    fake_program(tmp_path, monkeypatch, "nvidia-smi", "echo 'V100, 580.1, 7.0'")
    done, _ = ensure_installed(tmp_path)
    assert (done.returncode, "cu126 build of torch" in done.stderr) == (0, True)


@pytest.mark.parametrize(("chip", "version"), [("x86_64", "15.1"), ("arm64", "13.6")])
def test_a_mac_that_torch_does_not_support_is_told_so(tmp_path, monkeypatch, chip, version):
    fake_program(tmp_path, monkeypatch, "uname", f"echo {chip}")
    fake_program(tmp_path, monkeypatch, "sw_vers", f"echo {version}")
    done, _ = ensure_installed(tmp_path, "darwin23")
    assert (done.returncode, "Apple silicon and macOS 14" in done.stderr) == (2, True)


@pytest.mark.parametrize(("flags", "gpus"), [([], ["0", "1", "2"]), (["--device", "cpu"], [])])
def test_a_campaign_spreads_over_every_gpu_unless_told_otherwise(cli, monkeypatch, flags, gpus):
    chosen = []
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr("mario_ppo.cli.training.run_campaign", lambda *given: chosen.append(given[-1]()) or [])
    assert cli("campaign", "--max-cores", 1, *flags)[0] == 0
    assert (chosen[0].gpus, chosen[0].at_once) == (gpus, len(gpus) or 1)


@pytest.mark.parametrize(("reserved", "visible"), [(0, ""), (0.5, None)])
def test_a_run_on_ray_sees_a_gpu_only_if_it_reserved_one(monkeypatch, tmp_path, reserved, visible):
    ray = SimpleNamespace(
        init=lambda *_, **__: None,
        nodes=list,
        remote=lambda **_: lambda _: SimpleNamespace(remote=lambda job, runs, marker, gpu: (gpu,)),
        wait=lambda waiting, timeout: (waiting, []),
        get=lambda done: done[0],
        shutdown=lambda: None,
    )
    monkeypatch.setitem(sys.modules, "ray", ray)
    assert list(executors.OnRay("address", 1, reserved).run(["job"], tmp_path, "")) == [visible]


def test_a_rank_waits_for_a_silent_one_in_the_way_that_lets_nccl_time_out(monkeypatch):
    """gloo does the work. Like NCCL, it is made to give no timeout to a call that is not waited for."""

    def as_nccl(tensor, async_op=False, **options):
        assert async_op, "NCCL would wait for ever"
        return all_reduce(tensor, async_op=True, **options)

    def silent_rank():
        store = distributed.PrefixStore("pair", shared)
        others.append(distributed.ProcessGroupGloo(store, 1, 2, patience))

    all_reduce, shared, others, patience = distributed.all_reduce, distributed.HashStore(), [], timedelta(seconds=1)
    torchruns = {"RANK": "0", "TORCH_NCCL_ASYNC_ERROR_HANDLING": "1", "TORCH_NCCL_BLOCKING_WAIT": "0"}
    for name, value in (torchruns | {"GLOO_SOCKET_IFNAME": VARIABLES["GLOO_SOCKET_IFNAME"]}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(ranks, "rendezvous", lambda *_, **__: iter([(distributed.HashStore(), 0, 1)]))
    monkeypatch.setattr(distributed, "all_reduce", as_nccl)
    with contextlib.closing(ranks.Ranks()) as team:
        assert (os.environ["TORCH_NCCL_ASYNC_ERROR_HANDLING"], os.environ["TORCH_NCCL_BLOCKING_WAIT"]) == ("0", "1")
        assert team.mean(torch.ones(2)).tolist() == [1, 1]
        threading.Thread(target=silent_rank).start()
        team._group = distributed.ProcessGroupGloo(distributed.PrefixStore("pair", shared), 0, 2, patience)
        with pytest.raises(RunError, match=r"rank 0 lost contact.*Timed out"):
            team.mean(torch.ones(2))


@pytest.mark.parametrize(
    ("card", "installed", "advised"),
    [
        ("V100, 580.1, 7.0", "2.13.0+cpu", "torch==2.13.0+cu126"),
        ("V100, 580.1, 7.0", "2.15.1", "torch==2.14.*"),
        ("A100, 580.1, 8.0", "2.15.1+cpu", "torch==2.15.1+cu130"),
        ("A100, 580.1, 8.0", "2.7.1+cpu", "torch==2.9.*"),
    ],
)
def test_the_advised_build_of_torch_exists_and_goes_into_this_python(tmp_path, monkeypatch, card, installed, advised):
    fake_program(tmp_path, monkeypatch, "nvidia-smi", f"echo '{card}'")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch, "__version__", installed)
    monkeypatch.setattr(sys, "executable", "/my venv/python")
    assert shlex.split(find_obstacle().remedy)[1:6] == ["/my venv/python", "-m", "pip", "install", advised]


@pytest.mark.parametrize("build", ["cu126", "cu130"])
def test_the_torch_that_the_installer_pins_has_every_build(build):
    (pin,) = re.findall(r"^torch==(\S+)", (ROOT / "constraints.txt").read_text(), re.MULTILINE)
    assert pip_arguments(build, pin)[0] == f"torch=={pin}+{build}"


def required(extra, name, python="3.11"):
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"][extra]
    wanted = (each for each in map(Requirement, listed) if each.name == name)
    return [each.specifier for each in wanted if not each.marker or each.marker.evaluate({"python_version": python})]


def test_stable_retro_is_asked_for_only_where_it_can_be_installed():
    assert [bool(required("retro", "stable-retro", python)) for python in ("3.12", "3.13")] == [True, False]


@pytest.mark.parametrize(
    ("extra", "name", "too_old"),
    [
        ("onnx", "onnxscript", "0.5.7"),  # it lacks the module that torch's exporter imports
        ("hub", "huggingface_hub", "0.33.5"),  # it has no `hf` command
        ("resnet", "huggingface_hub", "0.33.5"),
    ],
)
def test_no_extra_accepts_a_version_that_cannot_do_its_job(extra, name, too_old):
    (accepted,) = required(extra, name)
    assert too_old not in accepted and importlib.metadata.version(name) in accepted


@pytest.mark.parametrize("name", ["TritonMissing", "GPUTooOldForTriton", "InductorError"])
def test_each_failure_of_torch_compile_has_a_remedy(name):
    from torch._inductor import exc

    kind = getattr(exc, name)
    assert issubclass(kind, RuntimeError)
    assert "--no-compile" in known_cause(kind.__new__(kind))


@pytest.mark.slow
def test_the_notebooks_stop_button_saves_the_run(tmp_path):
    """Stop signals only the notebook's own process."""
    cells = json.loads((ROOT / "examples" / "colab.ipynb").read_text())["cells"]
    (training,) = ("".join(cell["source"]) for cell in cells if "train(" in "".join(cell["source"]))
    with started(f"RUN, WORLD, STAGE = {str(tmp_path)!r}, 1, 1\n{training}", command=[sys.executable, "-c"]) as kernel:
        wait_for_updates(tmp_path, 1)
        workers = [child for child in kernel.children() if child.name().startswith("mario")]
        kernel.send_signal(signal.SIGINT)
        assert kernel.wait(60) == 0
    assert (summary(tmp_path)["ended"], alive(workers)) == ("interrupted", [])
