"""mario-ppo demo"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from mario_ppo.base.files import unused_name
from mario_ppo.base.settings import setting
from mario_ppo.base.terminal import say, tell
from mario_ppo.cli.parsing import parse
from mario_ppo.emulator import Backend, resolve_backend
from mario_ppo.emulator.interface import FRAME_RATES
from mario_ppo.viewing.outlets import why_no_window


@dataclass(frozen=True)
class Options:
    video: Path | None = setting(None, "Write this .mp4 or .gif file in place of opening a window.")
    worlds: int | None = setting(None, "Stop after this many worlds. A window shows all 8, and a video 1.", 1, 8)
    seed: int = setting(0, "Chooses the game. Each seed plays differently.", 0)
    backend: Backend = setting("auto", "The emulator.")


def main(words: Sequence[str]) -> None:
    options = parse("demo", Options, words)
    video, backend = options.video, resolve_backend(options.backend)
    if not video and (reason := why_no_window()):
        video = unused_name("mario-ppo-demo", "-", ".mp4")
        tell(f"Writing {video}, as {reason}.")
    worlds = options.worlds or (1 if video else 8)  # filming the whole game takes minutes

    from mario_ppo.agents.folders import BUILTIN
    from mario_ppo.cli.eval_full_game import ending, players, stored_models
    from mario_ppo.evaluation.full_game import GameBatch, GamePlan
    from mario_ppo.learning.device import set_up_torch
    from mario_ppo.viewing.watching import Outlet, Viewing

    def play(outlet: Outlet) -> None:
        batch = GameBatch(GamePlan("sampled", seed=options.seed, backend=backend), outlet)
        (game,) = batch.play(players(models, backend), lambda stage, _: tell(f"Playing {stage}"))
        stopped = f"Cleared {game.stages_cleared} stages. To see the whole game, add --worlds 8"
        say(f"{stopped if game.ended == 'no policy' and worlds < 8 else ending(game)}.")

    set_up_torch(threads=1)
    models = stored_models(Path(BUILTIN), worlds=worlds)
    Viewing(video, render=not video).show(play, "demo", FRAME_RATES["smb"])
