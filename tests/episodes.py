from mario_ppo.game.consoles import Outcome
from mario_ppo.game.environment import MarioEpisode
from mario_ppo.game.stages import parse_stage


def ended(outcome, stage="1-1", steps=1, reward=1.0, **more):
    return MarioEpisode(0, steps, reward, stage=parse_stage(stage), outcome=Outcome[outcome.upper()], x=1, **more)
