"""The lists of buttons in `gym_super_mario_bros.actions`."""

from mario_ppo.game.actions import ACTION_SETS, button_names

COMPLEX_MOVEMENT = [button_names(buttons).split("+") if buttons else ["NOOP"] for buttons in ACTION_SETS["complex"]]
SIMPLE_MOVEMENT = COMPLEX_MOVEMENT[: len(ACTION_SETS["simple"])]
RIGHT_ONLY = COMPLEX_MOVEMENT[: len(ACTION_SETS["right"])]
