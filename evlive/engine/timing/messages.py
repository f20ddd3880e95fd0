"""Words for what was measured. Each message names the option that overrides it."""

from evlive.engine.timing.timing import Timing


def messages_on(timing: Timing, known: Timing) -> dict[str, str]:
    """Return a message for each correction that the user did not ask for, by its kind."""
    messages = {}
    if timing.withheld and not known.withheld:
        messages["withheld"] = (
            "the events explain nothing of the frames' motion, as if from another clock or "
            "camera, so only the frames are used (--event-offset MS uses them all the same)"
        )
    if timing.exposure_us and known.exposure_us is None:
        messages["exposure"] = (
            f"the frames state no exposure; it measures about {timing.exposure_us / 1000:.3g} ms "
            "(--exposure MS overrides this)"
        )
    if timing.stamped_at_start and not known.stamped_at_start:
        messages["stamp"] = (
            "the frames are stamped at the start of their exposure "
            "(--event-offset 0 takes the stamps for the middle)"
        )
    if timing.offset_us and not timing.jitter_us and known.offset_us is None:
        messages["offset"] = (
            f"the events are {timing.lateness}, and are shifted to fit "
            "(--event-offset MS overrides this)"
        )
    if timing.inverted and known.inverted is None:
        messages["polarity"] = (
            "the events' polarity is inverted, and is turned round "
            "(--polarity normal overrides this)"
        )
    if timing.mirrored_axes and known.flip is None:
        messages["flip"] = (
            f"the events are mirrored in {timing.mirrored_axes} against the frames, and are "
            "turned round (--event-flip none overrides this)"
        )
    if any(timing.shift) and known.flip is None:
        messages["shift"] = (
            "the events lie {:+} pixels in x and {:+} in y from the frames' edges, and are moved "
            "onto them (--event-flip none overrides this)".format(*timing.shift)
        )
    if timing.jitter_us and known.offset_us is None:
        messages["jitter"] = (
            "each frame's stamp is off by another amount, as if stamped on arrival, so each is "
            "lined up with its events (--event-offset MS overrides this)"
        )
    return messages
