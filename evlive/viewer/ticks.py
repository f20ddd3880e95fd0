"""Round times for an axis, and how a time is written."""

STEPS_SECONDS = (
    *(digit * 10.0**power for power in range(-3, 1) for digit in (1, 2, 5)),
    *(count * unit for unit in (1, 60) for count in (10, 15, 30)),
    *(count * unit for unit in (60, 3600) for count in (1, 2, 5)),
)


def time_ticks(seconds: float, most: int) -> dict[float, str]:
    """The ticks from 0 on, with their labels. There are at most `most` gaps between them."""
    hours = 3600 * (seconds // (3600 * most) + 1)
    step = min((each for each in STEPS_SECONDS if each * most >= seconds), default=hours)
    times = (round(step * count, 3) for count in range(int(seconds / step + 1e-6) + 1))
    return {each: f"{each:g} s" if seconds < 60 else clock_text(each, 0) for each in times}


def clock_text(seconds: float, decimals: int = 3) -> str:
    """Such as 0:02.120, or 1:00:02.120."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    hours, minutes = divmod(int(minutes), 60)
    start = f"{hours}:{minutes:02}" if hours else str(minutes)
    return f"{start}:{rest:0{2 + decimals + bool(decimals)}.{decimals}f}"
