"""What `publish` uploads: the policy, a card with its scores, and a short film."""

import logging
from pathlib import Path

from mario_ppo.agents.agent import Agent
from mario_ppo.agents.card import FILM_FILE, model_card
from mario_ppo.agents.description import describe
from mario_ppo.agents.hub import MODEL_FILE
from mario_ppo.agents.sharing import for_sharing
from mario_ppo.base.files import write_atomically
from mario_ppo.base.terminal import tell
from mario_ppo.config.trust import TRAINING_ONLY, Named
from mario_ppo.emulator.interface import FRAMES_PER_SECOND
from mario_ppo.errors import InputError
from mario_ppo.evaluation.settings import MODES
from mario_ppo.runs.checkpoint import Checkpoint

_FILM_SECONDS = 40


def write_repository(
    folder: Path, checkpoint: Checkpoint, repo: str, named: Named, episodes: int, workers: int
) -> None:
    """The scores come from the written file, with only the code that it needs, so anyone who loads it gets them."""
    write_atomically(model := folder / MODEL_FILE, for_sharing(checkpoint).to_bytes())
    needs = {name: value for name, value in named.items() if name not in TRAINING_ONLY}
    agent, scores = Agent(model, **needs), []
    for stage in agent.stages:
        tell(f"Scoring {stage}")
        modes = MODES[:2] if agent.settings["env"] else MODES
        scores += [agent.score(mode, stage=stage, episodes=episodes, workers=workers) for mode in modes]
    has_film = _film(agent, folder / FILM_FILE)
    write_atomically(folder / "README.md", model_card(repo, describe(model), scores, needs, has_film).encode())


def _film(agent: Agent, path: Path) -> bool:
    """Gives whether there is a film, since not every other game can draw itself."""
    frames_per_step = 1 if agent.settings["env"] else agent.settings["frame_skip"]
    try:
        agent.watch(video=path, max_steps=_FILM_SECONDS * FRAMES_PER_SECOND // frames_per_step)
    except InputError:
        logging.getLogger(__name__).warning("%s gives no picture, so there is no film", agent.stages[0])
        return False
    return True
