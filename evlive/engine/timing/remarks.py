"""Words for what was measured. Each remark names the option that overrides it."""

from evlive.engine.timing.timing import Timing


def remarks_on(timing: Timing, known: Timing) -> dict[str, str]:
    """Return a remark for each correction that the user did not ask for, by its kind."""
    remarks = {}
    if timing.withheld and not known.withheld:
        remarks["withheld"] = (
            "the events explain nothing of the frames' motion, as if from another clock or "
            "camera, so only the frames are used (--event-offset MS uses them all the same)"
        )
    if timing.exposure_us and known.exposure_us is None:
        remarks["exposure"] = (
            f"the frames state no exposure; it measures about {timing.exposure_us / 1000:.3g} ms "
            "(--exposure MS overrides this)"
        )
    if timing.stamped_at_start and not known.stamped_at_start:
        remarks["stamp"] = (
            "the frames are stamped at the start of their exposure "
            "(--event-offset 0 takes the stamps for the middle)"
        )
    if timing.offset_us and known.offset_us is None:
        remarks["offset"] = (
            f"the events are {timing.lateness}, and are shifted to fit "
            "(--event-offset MS overrides this)"
        )
    if timing.inverted and known.inverted is None:
        remarks["polarity"] = (
            "the events' polarity is inverted, and is turned round "
            "(--polarity normal overrides this)"
        )
    if timing.mirrored_axes and known.flip is None:
        remarks["flip"] = (
            f"the events are mirrored in {timing.mirrored_axes} against the frames, and are "
            "turned round (--event-flip none overrides this)"
        )
    return remarks
