"""Settings for a run as a whole."""

import re
from dataclasses import dataclass
from typing import Literal

from mario_ppo.base.settings import MARIO, Scope, setting
from mario_ppo.emulator import Backend
from mario_ppo.errors import InputError


@dataclass(frozen=True)
class RunSettings:
    seed: int = setting(0, "Fixes every random number of the run.", 0, 2**63 - 1)
    total_steps: int = setting(20_000_000, "Stop after this many steps, counted across resumes.", 0, changeable=True)
    max_seconds: float = setting(
        0.0, "Stop after this many seconds, counted across resumes. 0 means no limit.", 0, changeable=True
    )
    stop_when_solved: bool = setting(True, "Stop once the policy meets the marks.", changeable=True)
    backend: Backend = setting("auto", "The emulator. Both give the same game.", changeable=True, scope=MARIO)
    device: str = setting("auto", "Where the learner runs: auto, cpu, cuda, cuda:N or mps.", changeable=True)
    workers: int | Literal["auto"] = setting(
        "auto", "How many processes run the game. With 0, everything runs in one process.", 0, 1024, changeable=True
    )
    threads: int | Literal["auto"] = setting(
        "auto",
        "How many threads torch uses. Another number rounds differently, and so gives other weights.",
        1,
        1024,
        changeable=True,
    )
    max_cores: int = setting(
        0, "The most cores that auto workers and threads may use. 0 means all of them.", 0, changeable=True
    )
    save_seconds: float = setting(20.0, "The seconds between two saves of the latest checkpoint.", 0, changeable=True)
    save_interval: int = setting(
        200, "The updates between two numbered checkpoints. 0 turns them off.", 0, changeable=True
    )
    keep_checkpoints: int = setting(3, "How many numbered checkpoints are kept.", 1, changeable=True)
    hang_seconds: float = setting(60.0, "Replace a child process that is silent for this long.", 1, changeable=True)
    rank_seconds: float = setting(
        120.0, "Under torchrun, stop if a rank is silent for this long.", 1, 1e6, changeable=True, scope=Scope(("ppo",))
    )
    render: bool = setting(False, "Show the latest greedy episode in a window.", changeable=True, scope=MARIO)
    video: bool = setting(
        False, "Keep a clip of each new best policy, also in TensorBoard.", changeable=True, scope=MARIO
    )
    log_path: str = setting("", "Also write TensorBoard events under this folder.", changeable=True)
    saved_path: str = setting("", "Also keep the best policy in this folder.", changeable=True, scope=MARIO)
    wandb: str = setting(
        "", "Also log to this Weights & Biases project, given as PROJECT or TEAM/PROJECT.", changeable=True
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "device", self.device.strip().lower())
        if not re.fullmatch(r"auto|cpu|mps|cuda(:[0-9]{1,2})?", self.device):
            raise InputError(f"there is no device {self.device!r}: give auto, cpu, cuda, cuda:N or mps")
        if not re.fullmatch(r"(([^/\\#?%:]+/)?[^/\\#?%:]{1,128})?", self.wandb):
            raise InputError(
                f"{self.wandb[:60]!r} cannot name a W&B project: give PROJECT or TEAM/PROJECT, with none of \\#?%:"
            )
