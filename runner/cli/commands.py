"""What each command does. Imports are inside them, so that each pays only for its own."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from runner import __version__
from runner.cli.arguments import HELP, Call
from runner.core.errors import InputError, counted, hint
from runner.processes.fork_server import ForkServers

if TYPE_CHECKING:
    from runner.report.render import Renderer
    from runner.specs import Experiment
    from runner.store.store import Store


_EXPORTS = ("csv", "folds", "latex", "pdf", "junit")


def _say(text: str) -> int:
    print(text)
    return 0


def _experiment(call: Call) -> Experiment:
    from runner.config.experiment import load

    return load(call.words, multirun=call.multirun, config_dir=call.config_dir, command=call.typed)


def _run(call: Call, fork_servers: ForkServers) -> int:
    experiment = _experiment(call)
    from runner.cli import progress, terminal
    from runner.workflow import evaluate

    with (
        evaluate.prepare(experiment, fork_servers) as prepared,
        progress.shown(sum(board.most_fits for board in prepared.plan.boards)) as advance,
    ):
        published = evaluate.evaluate(prepared, fork_servers, advance)
    terminal.report(published)
    return published.analysis.status


def _check(call: Call, fork_servers: ForkServers) -> int:
    experiment = _experiment(call)
    from runner.cli import terminal
    from runner.workflow import evaluate

    with evaluate.prepare(experiment, fork_servers, reports=False) as prepared:
        terminal.plan(prepared)
    return 0


def _config(call: Call, _: ForkServers) -> int:
    import yaml

    from runner.config.experiment import as_composed

    job, hydra = as_composed(call.words, multirun=call.multirun, config_dir=call.config_dir)
    shown = {"job": job, "hydra": {"hydra": hydra}, "all": {"hydra": hydra} | job}[
        str(call.shown_config)
    ]
    return _say(yaml.safe_dump(shown, sort_keys=False, allow_unicode=True).rstrip())


def _list(call: Call, _: ForkServers) -> int:
    from runner.cli.catalogue import catalogue

    return _say(catalogue(call.words, call.config_dir))


def _init(call: Call, fork_servers: ForkServers) -> int:
    from runner.cli.starter import write_starter

    return _say(write_starter(call, fork_servers))


def _value(options: dict[str, str], key: str, kind: Any = None) -> Any:
    from runner.config.conversion import converted
    from runner.config.literal import typed

    value = typed(options[key], (key,)) if key in options else None
    return value if kind is None or value is None else converted(value, kind, key)


def _listed(options: dict[str, str], key: str) -> list[Any]:
    from runner.config.literal import typed

    text = options.get(key, "[]")
    return list(typed(text if text.startswith("[") else f"[{text}]", (key,)))


def _names(options: dict[str, str], key: str) -> list[str]:
    """As `_listed`, but each stays text, whatever it looks like."""
    from runner.config.literal import typed

    text = options.get(key, "[]")
    return list(typed(text if text.startswith("[") else f"[{text}]", ("columns",)))


def _store(options: dict[str, str]) -> Store:
    from runner.store.store import DEFAULT, Store

    return Store(options.get("store", DEFAULT))


def _renderer(options: dict[str, str]) -> Renderer:
    from runner.report.render import Renderer

    renderer = Renderer(options.get("templates"))
    renderer.check()
    return renderer


def _words(call: Call, usage: str, *keys: str) -> tuple[list[str], dict[str, str]]:
    names, options = call.options(*keys)
    wanted = len(usage.rstrip(".").split())
    if len(names) < wanted or (len(names) > wanted and not usage.endswith("...")):
        raise InputError(f"Usage: {call.command} {usage} [{' '.join(f'{key}=' for key in keys)}]")
    return names, options


def _report(call: Call, fork_servers: ForkServers) -> int:
    from runner.cli import terminal
    from runner.config import validate
    from runner.specs import MetricSpec
    from runner.workflow.merging import Selection
    from runner.workflow.report import report

    has_scores = any(word.lstrip("+").startswith("scores=") for word in call.words)
    names, options = _words(
        call,
        "..." if has_scores else "RUN...",
        *("metrics", "rank_by", "models", "~models", "datasets", "~datasets", "control", "scores"),
        *("templates", "output", "store"),
    )

    def selection(key: str) -> Selection:
        return Selection(_names(options, key), _names(options, f"~{key}"))

    rank_by = _value(options, "rank_by")
    # A bare name may be one of the run's own metrics, which only the run can resolve.
    ranking = (
        MetricSpec(rank_by) if isinstance(rank_by, str) else rank_by and validate.metric(rank_by)
    )
    published = report(
        names,
        metrics=[validate.metric(metric) for metric in _listed(options, "metrics")],
        rank_by=ranking,
        models=selection("models"),
        datasets=selection("datasets"),
        scores=options.get("scores"),
        control=options.get("control"),
        output=options.get("output"),
        renderer=_renderer(options),
        store=_store(options),
        fork_servers=fork_servers,
        command=call.typed,
    )
    terminal.report(published)
    return published.analysis.status


def _export(call: Call, fork_servers: ForkServers) -> int:
    from runner.report.escaping import printable
    from runner.workflow import export
    from runner.workflow.opening import open_run

    (name,), options = _words(
        call, "RUN", "model", "format", "tables", "dataset", "templates", "output", "store"
    )
    kind, dataset, output = (
        options.get("format", "csv"),
        options.get("dataset"),
        options.get("output"),
    )
    if kind not in (*_EXPORTS, "tex"):
        raise InputError(f"format: {kind!r} is not valid. {hint(kind, _EXPORTS)}")
    folder, run = open_run(name)
    is_model = "format" not in options and (output or "").endswith(export.MODEL_SUFFIXES)
    if "model" in options or is_model:
        file, model = export.model(
            run,
            options.get("model"),
            dataset=dataset,
            folder=folder,
            output=output,
            store=_store(options),
            fork_server=fork_servers.fits,
        )
        return _say(printable(f"Fitted on all rows: {model}.") + f"\nWrote {file}")
    if kind in ("csv", "folds"):
        write = export.predictions if kind == "csv" else export.folds
        file = write(export.boards_named(run, dataset), folder, output)
    elif kind == "junit":
        file = export.junit(run, dataset=dataset, folder=folder, output=output)
    elif kind == "pdf":
        file = export.pdf(
            run,
            dataset=dataset,
            folder=folder,
            output=output,
            store=_store(options),
            fork_server=fork_servers.figures,
        )
    else:
        file = export.latex(
            run,
            _names(options, "tables"),
            dataset=dataset,
            folder=folder,
            output=output,
            renderer=_renderer(options),
        )
    return _say(f"Wrote {file}")


def _predict(call: Call, fork_servers: ForkServers) -> int:
    from runner.cli import terminal
    from runner.config import validate
    from runner.specs import HOW_TO_READ
    from runner.workflow import predict

    file_keys = (*HOW_TO_READ, "skip_rows")
    (source,), options = _words(
        call, "RUN", "data", "model", "keep", "dataset", "output", "store", *file_keys
    )
    if "data" not in options:
        raise InputError("data: name the rows to predict, as in data=new.csv.")
    given = {key: _value(options, key) for key in file_keys if key in options}
    spec = validate.dataset("data", given | {"path": options["data"]})
    reading = {key: getattr(spec, key) for key in given}
    data, keep, store = options["data"], _names(options, "keep"), _store(options)
    file = predict.output_for(os.path.expanduser(data), options.get("output"), store)
    model = predict.model_of(
        source,
        label=options.get("model"),
        dataset=options.get("dataset"),
        store=store,
        fork_server=fork_servers.fits,
    )
    terminal.scored(
        predict.predict(model, data, reading=reading, keep=keep, file=file, store=store)
    )
    return 0


def _compare(call: Call, _: ForkServers) -> int:
    from runner.cli import terminal
    from runner.workflow.compare import compare

    (old, new), options = _words(call, "OLD NEW", "templates", "output")
    folder, view = compare(old, new, options.get("output"), _renderer(options))
    terminal.comparison(view, folder)
    return 0


def _history(call: Call, fork_servers: ForkServers) -> int:
    from runner.workflow.history import history_page

    (place,), options = _words(call, "DIR", "templates", "output", "store")
    file = history_page(
        place,
        output=options.get("output"),
        renderer=_renderer(options),
        store=_store(options),
        fork_servers=fork_servers,
    )
    return _say(f"Wrote {file}")


def _prune(call: Call, _: ForkServers) -> int:
    from runner.store.prune import prune

    options = _words(call, "", "older_than", "dry_run", "store")[1]
    store, dry_run = _store(options), bool(_value(options, "dry_run", bool))
    if not store.root.is_dir():
        raise InputError(f"store: there is no folder {store.root}.")
    pruned = prune(store, _value(options, "older_than", float), dry_run)
    return _say(
        f"{'Would remove' if dry_run else 'Removed'} {counted(pruned.fits, 'fit')} and "
        f"{counted(pruned.others, 'other file')} ({pruned.size / 1e6:.1f} MB) from {store.root}. "
        f"Kept what is used by {counted(pruned.kept_runs, 'run')}."
    )


COMMANDS: dict[str, Callable[[Call, ForkServers], int]] = {
    "help": lambda *_: _say(HELP.rstrip()),
    "version": lambda *_: _say(f"foldboard {__version__}"),
    "run": _run,
    "check": _check,
    "config": _config,
    "list": _list,
    "init": _init,
    "report": _report,
    "export": _export,
    "predict": _predict,
    "compare": _compare,
    "history": _history,
    "prune": _prune,
}
