"""The options that the commands which read a checkpoint share."""

from dataclasses import dataclass

from mario_ppo.base.settings import Values, setting
from mario_ppo.config.trust import CODE_SETTINGS
from mario_ppo.errors import InputError
from mario_ppo.game.stages import Stage

CHECKPOINT_HELP = "A checkpoint, a run folder, a folder of models, builtin:stages, builtin:game or hf://USER/REPO."


@dataclass(frozen=True)
class CodeOptions:
    """The flags of `train` that name a user's code. Repeating one allows that import."""

    env: str | None = setting(None, "If the policy was trained on MODULE:ID, repeat that here to allow the import.")
    encoder: str | None = setting(None, "If its encoder is MODULE:NAME, repeat that here to allow the import.")
    extra_loss: tuple[str, ...] = setting((), "Its extra losses may be repeated here too. Playing never uses them.")
    extra_reward: tuple[str, ...] = setting((), "Repeat its extra rewards to have them paid, at their stored weights.")

    @property
    def named(self) -> Values:
        return {name: getattr(self, name) for name in CODE_SETTINGS}


def chosen_stage(world: int | None, stage: int | None) -> Stage | None:
    if (world is None) != (stage is None):
        raise InputError("--world and --stage go together: give both")
    return Stage(world, stage) if world and stage else None
