"""Picks the back end, and with it the model's default size."""

from collections.abc import Callable
from dataclasses import dataclass

from evlive.backends import nvidia
from evlive.backends.base import ALL_THREADS, Backend, Graph, check_not_forked
from evlive.backends.cpu import CpuBackend
from evlive.backends.cuda import CudaBackend
from evlive.backends.self_check import self_check
from evlive.backends.tensorrt.backend import TensorRtBackend
from evlive.errors import EvliveError, Report, one_line, quiet
from evlive.models.card import Model, Precision
from evlive.packets import Size

AUTO = "auto"
# Fastest first.
BACKENDS: dict[str, type[Backend]] = {
    kind.name: kind for kind in (TensorRtBackend, CudaBackend, CpuBackend)
}


@dataclass(frozen=True)
class Choice:
    model: Model
    kind: type[Backend]
    precision: Precision
    passed_over: dict[str, str]  # back end -> why

    def start(
        self, size: Size, report: Report = quiet, backward: bool = False, threads: int = ALL_THREADS
    ) -> Backend:
        return self.kind(Graph(self.model, size, self.precision, backward, threads), report)


def choose_backend(name: str, model_for: Callable[[bool], Model], report: Report = quiet) -> Choice:
    """`model_for` is passed whether the back end runs on a GPU.

    One asked for by name never falls back.
    """
    if name != AUTO and name not in BACKENDS:
        raise EvliveError(f"no back end {name}; choose {AUTO}, {', '.join(BACKENDS)}")
    check_not_forked()
    passed_over: dict[str, str] = {}
    has_driver = True
    for kind in BACKENDS.values() if name == AUTO else [BACKENDS[name]]:
        on_gpu = kind is not CpuBackend
        try:
            if on_gpu:
                nvidia.find_driver()
        except EvliveError as error:
            passed_over[kind.name] = str(error)
            has_driver = not isinstance(error, nvidia.NoDriverError)
            continue
        model = model_for(on_gpu)
        try:
            precision = _checked_precision(kind, model, report)
        except Exception as error:  # drivers and bindings raise all kinds
            passed_over[kind.name] = one_line(error)
            continue
        if passed_over and has_driver:  # whoever has a GPU wants to know at once
            report(f"using the {kind.name} back end; {describe_passed_over(passed_over)}")
        return Choice(model, kind, precision, passed_over)
    if name != AUTO:
        raise EvliveError(f"the {name} back end cannot run: {passed_over[name]}")
    raise EvliveError("no back end can run: " + describe_passed_over(passed_over))


def describe_passed_over(passed_over: dict[str, str]) -> str:
    names = {
        reason: [name for name in passed_over if passed_over[name] == reason]
        for reason in passed_over.values()
    }
    return "; ".join(f"not {' or '.join(each)}: {reason}" for reason, each in names.items())


def _checked_precision(kind: type[Backend], model: Model, report: Report) -> Precision:
    *narrow, widest = (
        each for each in kind.precisions() if each in ("fp32", *model.card.precisions)
    )
    for precision in narrow:
        try:
            self_check(kind, model, precision, report)
        except (EvliveError, RuntimeError) as error:
            report(f"{kind.name} takes {widest}: {one_line(error)}")
        else:
            return precision
    self_check(kind, model, widest, report)
    return widest
