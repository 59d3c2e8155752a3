import numpy as np
import pytest

from mario_ppo.game import memory
from mario_ppo.game.actions import RIGHT, A, B
from mario_ppo.game.consoles import Consoles
from mario_ppo.game.observations import Camera
from mario_ppo.game.settings import ObservationSettings
from mario_ppo.game.stages import Stage
from tests.parity import ONLY

JUMPING = ([RIGHT | B] * 10 + [RIGHT | B | A] * 20) * 3
WAIT = 21 * 256  # frames: whole turns of the frame counter, which move the tear down by 24 lines


def pictures(waited, whole):
    """Of the same play after a wait, which moves the tear."""
    consoles = Consoles("native", 1)
    consoles.start(0, Stage(1, 1))
    if whole:
        consoles.show_whole_pictures()
    for _ in range(waited):
        consoles.emulator.ram[0, memory.CLOCK[0]] = 4
        consoles.run_frame(ONLY, np.zeros(1, np.uint8))
    camera, seen = Camera(consoles.emulator, ObservationSettings(colour="motion", view="wide-lens")), []
    for frame, buttons in enumerate(JUMPING):
        if frame % 3 == 0:
            camera.remember(ONLY)
        consoles.run_frame(ONLY, np.array([buttons], np.uint8))
        if frame % 3 == 2:
            seen.append(camera.look(ONLY)[0])
    return np.array(seen)


@pytest.mark.parametrize("periods", [6, 9, pytest.param(18, marks=pytest.mark.slow)])
def test_a_policy_sees_the_same_play_alike_however_long_the_game_has_run(periods):
    usual = pictures(0, whole=False)
    whole, torn = (np.count_nonzero(pictures(periods * WAIT, each) != usual) for each in (True, False))
    assert whole < 50 and torn > 2000  # only the line of the tear itself may still differ


def test_a_frame_that_ends_below_the_picture_is_left_alone():
    assert np.array_equal(pictures(11 * WAIT, whole=True), pictures(0, whole=False))


def test_both_backends_hold_lines_alike():
    def seen(backend):
        consoles = Consoles(backend, 1)
        consoles.start(0, Stage(1, 1))
        camera = Camera(consoles.emulator, ObservationSettings(colour="motion", view="wide-lens"))
        for frame, buttons in enumerate(JUMPING):
            if frame % 3 == 0:
                camera.remember(ONLY)
            consoles.emulator.hold_lines(ONLY, np.array([frame * 37 % 241], np.uint8))
            consoles.run_frame(ONLY, np.array([buttons], np.uint8))
            yield camera.look(ONLY), consoles.emulator.screen(0)

    for (ours, our_screen), (theirs, their_screen) in zip(seen("native"), seen("nes-py"), strict=True):
        assert np.array_equal(ours, theirs) and np.array_equal(our_screen, their_screen)
