"""The options that the commands which read a checkpoint share."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from mario_ppo.agents.folders import checkpoint_for
from mario_ppo.base.files import Json
from mario_ppo.base.settings import Values, setting
from mario_ppo.config.trust import CODE_SETTINGS
from mario_ppo.errors import InputError
from mario_ppo.game.stages import Stage

if TYPE_CHECKING:
    from mario_ppo.agents.agent import Agent
    from mario_ppo.agents.model import Model

CHECKPOINT_HELP = "A checkpoint, a run folder, a folder of models, builtin:stages, builtin:game or hf://USER/REPO."


@dataclass(frozen=True)
class CodeOptions:
    """The flags of `train` that name a user's code. Repeating one allows that import."""

    env: str | None = setting(None, "If the policy was trained on MODULE:ID, repeat that here to allow the import.")
    env_arg: tuple[str, ...] = setting((), "The game's arguments that a shared file leaves out, each as KEY=VALUE.")
    encoder: str | None = setting(None, "If its encoder is MODULE:NAME, repeat that here to allow the import.")
    extra_loss: tuple[str, ...] = setting((), "Its extra losses may be repeated here too. Playing never uses them.")
    extra_reward: tuple[str, ...] = setting((), "Repeat its extra rewards to have them paid, at their stored weights.")

    @property
    def named(self) -> Values:
        return {name: getattr(self, name) for name in (*CODE_SETTINGS, "env_arg")}


@dataclass(frozen=True)
class OneModel:
    checkpoint: Path | None = setting(None, CHECKPOINT_HELP)
    world: int | None = setting(None, "With --stage, the model to take from a folder of models.", 1, 8)
    stage: int | None = setting(None, "The stage of that world.", 1, 4)

    @property
    def chosen_stage(self) -> Stage | None:
        if (self.world is None) != (self.stage is None):
            raise InputError("--world and --stage go together: give both")
        return Stage(self.world, self.stage) if self.world and self.stage else None

    @property
    def path(self) -> Path:
        if not self.checkpoint:
            raise InputError("no checkpoint was given: add --checkpoint FILE_OR_RUN_DIR")
        return checkpoint_for(self.checkpoint, self.chosen_stage)


@dataclass(frozen=True)
class SharingOptions(CodeOptions, OneModel):
    share_env_arg: tuple[str, ...] = setting((), "The keys of the game's arguments whose text others may see.")


def what_was_scored(by_stage: Mapping[str, "Agent | Model"]) -> tuple[str, Json]:
    """Each policy's file and step, as lines of text and for --json."""
    steps = {policy.file: policy.steps for policy in by_stage.values()}
    lines = [f"Scored {file}" + ("" if step is None else f", from step {step:,}") for file, step in steps.items()]
    return "\n".join(lines), {stage: {"file": each.file, "steps": each.steps} for stage, each in by_stage.items()}
