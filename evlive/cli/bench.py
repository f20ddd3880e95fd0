"""Measure how fast each model runs here, on each back end that works."""

import argparse
import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from evlive.cli.options import add_config_options, config_of, given_options
from evlive.cli.running import printable, tell
from evlive.errors import EvliveError

MODEL_OPTIONS = "model", "scale", "size", "backend", "sharpen"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=Path,
        nargs="?",
        metavar="SOURCE",
        help="the recording to time (default: the simulated camera's scene)",
    )
    parser.add_argument(
        "--table",
        nargs="*",
        metavar="WORD",
        help="time every feature end to end, through Python and the commands; with words, only "
        "the rows whose names contain one",
    )
    parser.add_argument("--json", action="store_true", help="print the timings as JSON")
    add_config_options(parser, [*MODEL_OPTIONS, "camera"])
    parser.set_defaults(command=_bench)


def _bench(options: argparse.Namespace) -> None:
    with TemporaryDirectory() as scratch:
        (_stages if options.table is None else _table)(options, Path(scratch))


def _table(options: argparse.Namespace, scratch: Path) -> None:
    from evlive.bench.table import EndToEndTable
    from evlive.engine.methods.loading import load_method

    config = config_of(options)
    method = load_method(config, tell)
    model = {name: getattr(config, name) for name in MODEL_OPTIONS}
    rows = EndToEndTable(scratch, model, options.source, config.camera).run(options.table)
    if options.json:
        report = {"model": method.name, "backend": method.backend, "rows": list(rows)}
        print(json.dumps(report, indent=2))
        return
    title = f"{method.name} on {method.backend}"
    print(printable(f"{title:40}{'ms':>9}{'yardsticks':>12}"))
    for row in rows:
        print(printable(f"{row['name']:40}{_figures(row)}"), flush=True)


def _figures(row: dict[str, Any]) -> str:
    if "failure" in row:
        return row["failure"]
    return f"{row['ms']:9.2f}{row.get('yardsticks', '-'):>12}  for each {row['unit']}"


def _stages(options: argparse.Namespace, scratch: Path) -> None:
    from evlive.backends.choice import AUTO, BACKENDS, choose_backend
    from evlive.bench import runs
    from evlive.bench.clips import BenchClip
    from evlive.models.architectures import NETWORKS
    from evlive.models.catalogue import check_is_network, find_model
    from evlive.recordings.recording import Recording

    config = config_of(options)
    results, unusable = [], {}
    path = options.source or BenchClip(runs.FRAMES).write(scratch / "chart.aedat4")
    with Recording(path, config.camera) as recording:
        if recording.frame_count < 2:
            raise EvliveError(f"{options.source} has one frame; timing needs two or more")
        for name in [str(config.model)] if "model" in given_options(options) else NETWORKS:
            check_is_network(name)
            model_for = partial(find_model, name, config.scale, config.size)
            model_for(False)  # a model that is missing is a failure, not a back end to pass over
            for backend in BACKENDS if config.backend == AUTO else [config.backend]:
                try:
                    results.append(
                        runs.time_pipeline(recording, choose_backend(backend, model_for))
                    )
                except EvliveError as error:
                    if config.backend != AUTO:
                        raise
                    unusable[backend] = str(error)
        events = round(recording.event_rates()[: runs.FRAMES].mean() * recording.interval_us / 1e6)
    report = {
        "size": recording.info.size,
        "events_per_frame": events,
        "results": results,
        "peak_window": runs.time_peak_window(),
        "unusable": unusable,
    }
    print(json.dumps(report, indent=2) if options.json else _as_text(report))


def _as_text(report: dict[str, Any]) -> str:
    lines = ["{}x{}".format(*report["size"]) + f", {report['events_per_frame']:,} events a frame"]
    peak = report["peak_window"]
    titled = [
        ("{model} on {backend} ({precision})".format(**each), each) for each in report["results"]
    ]
    for title, result in [*titled, (f"window and voxels for {peak['events']:,} events", peak)]:
        lines += ["", f"{title:44}{'median':>8}{'p99':>8}  ms"]
        lines += [
            f"  {name:42}{each['median_ms']:8.1f}{each['p99_ms']:8.1f}"
            for name, each in result["times"].items()
        ]
        if "yardsticks" in result:
            lines.append(f"  the whole way is {result['yardsticks']} yardsticks")
        if "speedup_over_plain" in result:
            lines.append(f"  and {result['speedup_over_plain']} times as fast as the plain way")
    return "\n".join(map(printable, [*lines, "", *report["unusable"].values()]))
