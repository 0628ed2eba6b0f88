"""Each layer's and tool's metrics, and whether they got worse by more than the suite tolerates."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from statistics import fmean

from ..report import CaseResult, Finding, Gate, LayerResult, MetricChange, Report, Trial
from ..statistics import percentile, wilson_interval
from ..suite.model import LAYERS

Tolerances = dict[str, dict[str, float]]
_SOURCES = {"tokens": "tokens", "cost": "cost", "recall": "recall", "p95_latency": "duration_ms"}
_DROPS = ("pass_rate", "recall")
_GROWS = ("tokens", "cost", "p95_latency")


def summarise_layers(cases: list[CaseResult]) -> dict[str, LayerResult]:
    return {layer: found for layer in LAYERS if (found := summarise([case for case in cases if case.layer == layer]))}


def summarise(cases: list[CaseResult]) -> LayerResult | None:
    if not (trials := [trial for case in cases for trial in case.counted]):
        return None
    passed = sum(trial.verdict == "pass" for trial in trials)
    names = [*_SOURCES, *sorted({name for trial in trials for name in trial.metrics if name.startswith("score:")})]
    metrics = {name: value for name in names if (value := _measure(cases, name)) is not None}
    return LayerResult(
        round(passed / len(trials), 4), wilson_interval(passed, len(trials)), passed, len(trials), metrics
    )


def compare_metrics(pairs: list[tuple[CaseResult, CaseResult]], tolerances: Tolerances, gate: Gate) -> None:
    """`pairs` holds the cases that both reports have, as they were and as they are."""
    for change in (*_layer_changes(pairs, tolerances), *_tool_changes(pairs, tolerances)):
        gate.metrics.append(change)
        name = f"the {change.metric.replace('_', ' ')} of {change.scope.replace('tool:', 'tool ')}"
        if change.tolerance is None:
            continue
        if change.after is None:
            gate.undecided.append(Finding(f"({change.scope})", f"{name} has a tolerance, but cannot be measured now"))
        elif _worse_by(change.metric, change.before, change.after) > change.tolerance + 1e-9:
            went = f"{show_metric(change.metric, change.before)} to {show_metric(change.metric, change.after)}"
            gate.blocking.append(
                Finding(f"({change.scope})", f"{name} went from {went}; the tolerance is {change.tolerance * 100:.4g}%")
            )


def allowed_for(tolerances: Tolerances, scope: str) -> dict[str, float]:
    """A tool's own tolerances, else those of the longest pattern that matches it."""
    matching = (key for key in sorted(tolerances, key=len, reverse=True) if "*" in key and fnmatchcase(scope, key))
    return tolerances.get(scope) or next((tolerances[key] for key in matching), {})


def idle_tolerances(baseline: Report, report: Report) -> Iterator[str]:
    """Warnings of tolerances that have nothing to compare."""
    tolerances: Tolerances = report.definition["tolerance"]
    trials = [trial for each in (baseline, report) for case in each.cases for trial in case.trials]
    tools = {f"tool:{name}" for trial in trials for name in trial.tools or ()}
    for scope in tolerances:
        if scope.startswith("tool:") and scope != "tool:*" and not any(fnmatchcase(tool, scope) for tool in tools):
            yield f"No call has the name {scope[5:]!r}, so its tolerance has no effect. Leave out any qualifier."
    for metric in _SOURCES:
        layers = [baseline.layers.get(layer) for layer in LAYERS if metric in tolerances.get(layer, {})]
        if layers and not any(layer and metric in layer.metrics for layer in layers):
            yield f"The baseline has no measure of {metric}, so its tolerance has no effect."


def show_metric(metric: str, value: float | None) -> str:
    if value is None:
        return "unknown"
    if metric in _GROWS:
        return f"{value:.4g}" if metric == "cost" else f"{value:,.0f}" + (" ms" if metric == "p95_latency" else "")
    return f"{value:.0%}" if round(value, 2) == round(value, 3) else f"{value:.1%}"


def _worse_by(metric: str, before: float, after: float) -> float:
    if metric in _GROWS:
        return (after - before) / before if before else float("inf") if after else 0
    return before - after if metric in _DROPS else after - before


def _measure(cases: list[CaseResult], metric: str) -> float | None:
    """A mean gives each case the same weight, so that running one more often does not move it."""
    by_case = [values for case in cases if (values := _values(case, metric))]
    if not by_case:
        return None
    return (
        percentile([v for values in by_case for v in values], 95)
        if metric == "p95_latency"
        else fmean(map(fmean, by_case))
    )


def _values(case: CaseResult, metric: str) -> list[float]:
    source = _SOURCES.get(metric, metric)
    return [trial.metrics[source] for trial in case.trials if source in trial.metrics]


def _is_measured(case: CaseResult, metric: str) -> bool:
    """The trial that lacks the measure may be the dearest. One that did not pass is left to `min_pass`."""
    passed = (trial for trial in case.trials if trial.verdict == "pass")
    return bool(_values(case, metric)) and (metric not in _GROWS or all(_SOURCES[metric] in t.metrics for t in passed))


def _layer_changes(pairs: list[tuple[CaseResult, CaseResult]], tolerances: Tolerances) -> Iterator[MetricChange]:
    for layer in LAYERS:
        own = [(old, new) for old, new in pairs if new.layer == layer and old.counted and new.counted]
        if not own:
            continue
        allowed = tolerances.get(layer, {})
        # Inconclusive trials count as passes: only evidence may block. More trials of an easy case hide nothing.
        weights = [len(old.counted) for old, _ in own]
        was, now = (
            fmean([fmean(trial.verdict != "fail" for trial in case.counted) for case in side], weights)
            for side in zip(*own, strict=True)
        )
        yield MetricChange(layer, "pass_rate", was, now, allowed.get("pass_rate"))
        for metric in _SOURCES:
            measured = [(old, new) for old, new in own if _values(old, metric)]
            if (before := _measure([old for old, _ in measured], metric)) is not None:
                whole = all(_is_measured(new, metric) for _, new in measured)
                after = _measure([new for _, new in measured], metric) if whole else None
                yield MetricChange(layer, metric, before, after, allowed.get(metric))


def _tool_changes(pairs: list[tuple[CaseResult, CaseResult]], tolerances: Tolerances) -> Iterator[MetricChange]:
    before = [trial for old, _ in pairs for trial in old.trials if trial.trajectory is not None]
    after = [trial for _, new in pairs for trial in new.trials if trial.trajectory is not None]
    for name in sorted({name for trial in (*before, *after) for name in trial.tools or ()}):
        allowed = allowed_for(tolerances, f"tool:{name}")
        for metric, column in (("error_rate", 1), ("timeouts", 2)):
            old, new = _rate(before, name, column), _rate(after, name, column)
            if old is not None and (old or new or (new is None and metric in allowed)):
                yield MetricChange(f"tool:{name}", metric, old, new, allowed.get(metric))


def _rate(trials: list[Trial], name: str, column: int) -> float | None:
    """The share of the tool's calls in that column: 0 with no calls, and None when some may be hidden."""
    counts = [trial.tools[name] for trial in trials if trial.tools and name in trial.tools]
    if any(trial.tools is None for trial in trials) or any(count[1] < 0 for count in counts):
        return None
    return sum(count[column] for count in counts) / max(sum(count[0] for count in counts), 1)
