"""Where the game keeps things in RAM, and what they mean."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mario_ppo.emulator.interface import Bytes, Indices

FRAME_COUNTER = 0x0009
PLAYER_STATE = 0x000E
FLOAT_STATE = 0x001D  # 0 on the ground
X_SPEED = 0x0057
X_PAGE = 0x006D
X_PIXEL = 0x0086
Y_SPEED = 0x009F
Y_PAGE = 0x00B5  # 1 on the screen, more below it
Y_PIXEL = 0x00CE
AREA_DATA = (0x00E7, 0x00E8)  # a pointer to the layout, which tells areas apart
SPRITE_Y = 0x03B8  # where on the screen Mario is drawn
GLITTER = 0x06D4  # which of their shades coins have
MAZE_CHECKS_PASSED = 0x06D9
MAZE_CHECKS_MADE = 0x06DA
AREA_CHANGE_TIMER = 0x06DE
SCREEN_PAGE = 0x071A  # that of the screen's left edge
SCREEN_PIXEL = 0x071C
SCROLL_LOCK = 0x0723
IN_CLOUDS = 0x0743  # not 0 in the bonus area above a vine
MAZE_CHECK_DUE = 0x0745
FREEZE_TIMER = 0x0747  # while it runs, enemies and the clock stand still
AREA_TYPE = 0x074E
NEXT_AREA = 0x0750
PIPE_PAGE = 0x0751  # the page that the next pipe leads to
DESTINATION = (0x0750, PIPE_PAGE)  # its area and its page
ENTRY_KIND = 0x0752  # how Mario enters the next area; 0 is a stage's own start
IS_SMALL = 0x0754
POWER = 0x0756  # 0 small, 1 big, 2 Fire Mario
WINDS_CLOCK = 0x0757  # not 0 if the next area is to set the clock
FORCED_BUTTONS = 0x0758  # what the game presses for him on a vine
CLOCK_RAN_OUT = 0x0759
LIVES = 0x075A  # those in reserve
STAGE = 0x075C
HAS_HIDDEN_LIFE = 0x075D  # 0 leaves out the hidden block with an extra life
COINS = 0x075E
WORLD = 0x075F
AREA = 0x0760
GAME_MODE = 0x0770
GAME_TASK = 0x0772
INTERVAL_TIMER = 0x077F  # counts down the frames of the frame rule
INTRO_TIMER = 0x07A0
RANDOM_BITS = tuple(range(0x07A7, 0x07AE))
SCORE = tuple(range(0x07DE, 0x07E4))  # decimal digits
SHOWN_COINS = (0x07ED, 0x07EE)
CLOCK = tuple(range(0x07F8, 0x07FB))

# Each of these is the first of a row of bytes, one for each slot. The last enemy slot holds a power-up or the flag.
ENEMY_SLOTS, MISSILE_SLOTS = 6, 9
ENEMY_PRESENT, ENEMY_KIND, ENEMY_STATE, ENEMY_TOUCHES = 0x000F, 0x0016, 0x001E, 0x0491
MISSILE_STATE, MISSILE_TOUCHES = 0x002A, 0x06BE
FIREBAR_ANGLE = 0x00A0  # in 32nds of a turn
BOXES = 0x04AC  # left, top, right and bottom: of Mario, the enemies, his two fireballs and the missiles
BLOCKS = 0x0500
DEFEATED, KICKED = 0x20, 0x80  # bits of an enemy's state
IS_HAMMER = 0x80  # a bit of a missile's state; without it, the missile is a coin that flies from a block

RANDOM_STATE = (*RANDOM_BITS, FRAME_COUNTER, INTERVAL_TIMER)  # all the chance that there is in the game

WATER, CASTLE = 0, 3  # values of AREA_TYPE
PLAYING_MODE, VICTORY_MODE, GAME_OVER_MODE = (
    1,
    2,
    3,
)  # values of GAME_MODE; victory begins at the axe
RUNNING_TASK = 3  # the value of GAME_TASK once an area has been loaded
FALLING = 2  # a value of FLOAT_STATE

# Values of PLAYER_STATE. Every one below PLAYING but DEAD is a cutscene.
LOADING, GOING_DOWN_PIPE, FLAGPOLE, PAST_FLAGPOLE, DEAD, PLAYING, DYING = 0x00, 0x03, 0x04, 0x05, 0x06, 0x08, 0x0B

# The bytes that tell whether an episode has ended or a cutscene has begun. They seldom change.
_SIGNS = (PLAYER_STATE, Y_PAGE, IN_CLOUDS, AREA_CHANGE_TIMER, STAGE, WORLD, GAME_MODE, GAME_TASK)
WATCHED = np.array(
    [
        *(*_SIGNS, FLOAT_STATE, X_PAGE, X_PIXEL, Y_PIXEL, AREA_TYPE, PIPE_PAGE),
        *(MAZE_CHECKS_PASSED, MAZE_CHECKS_MADE, COINS, LIVES, *AREA_DATA, *SCORE, *CLOCK),
        *(POWER, SPRITE_Y, *SHOWN_COINS),
    ]
)
WATCHED_BYTES = len(WATCHED)
_COLUMNS = {int(address): column for column, address in enumerate(WATCHED)}

Numbers = NDArray[np.int64]
Flags = NDArray[np.bool_]

_STATUSES = np.array(["small", "tall", "fireball"], object)  # by the value of POWER


class Facts:
    """A copy of the bytes that the rules read, for any array of consoles or frames."""

    def __init__(self, watched: Numbers) -> None:
        self.watched = watched

    @classmethod
    def read(cls, ram: Bytes, consoles: Indices) -> "Facts":
        return cls(ram[consoles[:, None], WATCHED].astype(np.int64))

    def __getitem__(self, address: int) -> Numbers:
        return self.watched[..., _COLUMNS[address]]

    def equals(self, address: int, value: int) -> Flags:
        matches: Flags = self[address] == value
        return matches

    def _decimal(self, digits: tuple[int, ...]) -> Numbers:
        first = _COLUMNS[digits[0]]
        return self.watched[..., first : first + len(digits)] @ 10 ** np.arange(len(digits))[::-1]

    @property
    def signs(self) -> "Facts":
        """Only the bytes that endings and cutscenes depend on. Asking these facts for any other is an error."""
        return Facts(self.watched[..., : len(_SIGNS)])

    @property
    def x(self) -> Numbers:
        return self[X_PAGE] * 256 + self[X_PIXEL]

    @property
    def y(self) -> Numbers:
        return self[Y_PAGE] * 256 + self[Y_PIXEL]

    @property
    def area(self) -> Numbers:
        return self[AREA_DATA[1]] * 256 + self[AREA_DATA[0]]

    @property
    def clock(self) -> Numbers:
        return self._decimal(CLOCK)

    @property
    def score(self) -> Numbers:
        return self._decimal(SCORE)

    @property
    def shown_coins(self) -> Numbers:
        return self._decimal(SHOWN_COINS)

    @property
    def stage_index(self) -> Numbers:
        return self[WORLD] * 4 + self[STAGE]

    @property
    def on_ground(self) -> Flags:
        return self.equals(FLOAT_STATE, 0)

    @property
    def took_wrong_turn(self) -> Flags:
        """In a maze with several checks: true from the check that Mario failed until he is set back."""
        return self[MAZE_CHECKS_MADE] > self[MAZE_CHECKS_PASSED]

    @property
    def cleared(self) -> Flags:
        # Only the pole sets these states, and touching its very foot skips the first. Climbing, which
        # gym-super-mario-bros goes by, is also true on a vine.
        at_pole = self.equals(PLAYER_STATE, FLAGPOLE) | self.equals(PLAYER_STATE, PAST_FLAGPOLE)
        return at_pole | self.equals(GAME_MODE, VICTORY_MODE)

    @property
    def dying(self) -> Flags:
        # Falling is the way down from the clouds. The game then clears its RAM, IN_CLOUDS before Mario's height.
        fell = (self[Y_PAGE] > 1) & self.equals(IN_CLOUDS, 0) & self.equals(GAME_TASK, RUNNING_TASK)
        return self.equals(PLAYER_STATE, DYING) | fell

    @property
    def dead(self) -> Flags:
        return self.dying | self.equals(PLAYER_STATE, DEAD)

    @property
    def in_cutscene(self) -> Flags:
        busy = (self[PLAYER_STATE] < PLAYING) & ~self.equals(PLAYER_STATE, DEAD)
        return busy | self.equals(GAME_MODE, VICTORY_MODE)

    def info(self) -> dict[str, NDArray[Any]]:
        """By the names, and with the meanings, that gym-super-mario-bros gives them."""
        return {
            "coins": self.shown_coins,
            "flag_get": self.cleared,
            "life": self[LIVES] + 0,  # a copy
            "score": self.score,
            "stage": self[STAGE] + 1,
            "status": _STATUSES.take(self[POWER], mode="clip"),
            "time": self.clock,
            "world": self[WORLD] + 1,
            "x_pos": self.x,
            "y_pos": 255 * (1 + self.equals(Y_PAGE, 0)) - self[SPRITE_Y],  # counted upwards
        }


class FactsOfOne(Facts):
    """One console's, as Python's own numbers, which for so few are many times quicker than arrays."""

    def __init__(self, watched: Numbers) -> None:
        self.watched, self._values = watched, watched.tolist()

    def __getitem__(self, address: int) -> Any:
        return self._values[_COLUMNS[address]]

    def _decimal(self, digits: tuple[int, ...]) -> Any:
        return functools.reduce(lambda number, address: 10 * number + self[address], digits, 0)
