"""The Play menu."""

from functools import partial

from evlive.viewer.qt.menus.commands import Menu
from evlive.viewer.session import Session


def fill(menu: Menu, session: Session) -> None:
    pipeline, player = session.pipeline, session.player
    play = menu.add("play", "Play or pause", player.toggle_playing, "Space")
    menu.commands.followers.append(
        lambda: play.setData("pause" if pipeline.request.playing else "play")
    )
    add = partial(menu.add, usable=lambda: pipeline.recording)
    add("back", "Step back", partial(player.step, -1), "Left")
    add("forward", "Step forward", partial(player.step, 1), "Right")
    add("frame-back", "Previous frame", partial(player.step, -1, whole=True), "Shift+Left")
    add("frame-forward", "Next frame", partial(player.step, 1, whole=True), "Shift+Right")
    add("start", "To the start", partial(player.seek, 0), "Home")
    add("end", "To the end", lambda: player.seek(player.last_number, pause=True), "End")
    menu.separate()
    add("slower", "Slower", partial(player.change_speed, -1), "[")
    add("faster", "Faster", partial(player.change_speed, 1), "]")
    add("loop", "Loop", player.toggle_loop, "L", ticked=lambda: pipeline.request.loop)
    add(
        "between",
        "Frames in between",
        player.toggle_between,
        "B",
        "Draw frames in between, when stepping or playing slowly",
        ticked=lambda: pipeline.request.between,
    )
    menu.separate()
    add("mark-first", "Mark the start", player.mark_first, "I")
    add("mark-last", "Mark the end", player.mark_last, "O")
    add("clear-marks", "Clear the marks", player.clear_marks, "X")
