"""The commands that turn an input into a result or a table."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import typer

from clickbraid import __version__
from clickbraid.cli.evaluate import evaluate
from clickbraid.cli.options import CLUSTERS, READING, RESOURCES, STRANDS, VISITS, AsJson, Folder, Inputs, Quiet, takes
from clickbraid.cli.questions import questions
from clickbraid.cli.terminal import Terminal, running
from clickbraid.errors import InputError, warn

DEMO_LINES, DEMO_GOAL = 120_000, "/checkout/thanks"

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.add_typer(questions)
app.add_typer(evaluate, name="evaluate")

TableFile = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .parquet, .csv or .jsonl file.")]


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def about(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """From web server logs and event tables to the kinds of visit a site gets."""


@app.command()
@takes(CLUSTERS, VISITS, STRANDS, READING, RESOURCES)
def analyze(
    inputs: Inputs,
    output: Folder,
    baseline: Annotated[Path | None, typer.Option(metavar="DIR", help="An earlier result to compare with.")] = None,
    quiet: Quiet = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Find the kinds of visit, and write a report, a summary, tables and the model."""
    with running(quiet, options.pop("threads")) as terminal:
        from clickbraid.store.folder import holds_result

        if baseline and baseline.resolve() == output.resolve() and not holds_result(baseline):
            warn(f"There is no result in {baseline} yet, so this run has nothing to compare with.")
            baseline = None
        _analyze(terminal, inputs, output, as_json, baseline=baseline, **options)


@app.command()
@takes(CLUSTERS, VISITS, STRANDS, READING, RESOURCES)
def update(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The history's folder.")],
    inputs: Annotated[list[str] | None, typer.Argument(metavar="INPUT...", help="As last time unless given.")] = None,
    keep: Annotated[str | None, typer.Option(metavar="TIME", help="Forget older visits, such as 13mo.")] = None,
    refit: Annotated[bool, typer.Option("--refit", help="Learn the site and its kinds of visit afresh.")] = False,
    reset: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Forget a remembered option.")] = None,
    quiet: Quiet = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Add the lines that are new to a result that grows. It remembers its inputs and options."""
    with running(quiet or not sys.stdout.isatty(), options.pop("threads")) as terminal:
        from clickbraid.engine.workspace import Workspace
        from clickbraid.history import update as history
        from clickbraid.history.options import Request
        from clickbraid.store.folder import REPORT, SUMMARY

        resources = {name: options.pop(name) for name in ("memory", "scheduler", "spill_dir")}
        with Workspace(**resources, progress=terminal.progress) as workspace:
            lines = history.update(
                output, Request(inputs, options.pop("config"), options, keep, reset or (), refit), workspace
            )
        terminal.end_progress()
        if as_json:
            sys.stdout.buffer.write((output / SUMMARY).read_bytes())
            return
        if lines and not terminal.out.quiet:
            from clickbraid.report.terminal import print_summary
            from clickbraid.result import load

            print_summary(load(output).summary, terminal.out)
        terminal.say(f"Added {lines:,} new lines. The report is in {output / REPORT}")


@app.command()
def demo(output: Folder = Path("clickbraid-demo"), quiet: Quiet = False, as_json: AsJson = False) -> None:
    """Analyze a simulated shop's log."""
    with running(quiet) as terminal, TemporaryDirectory() as folder:
        from clickbraid.simulate import simulate_log

        log = Path(folder, "shop.log")
        simulate_log(log, DEMO_LINES)
        _analyze(terminal, [str(log)], output, as_json, goals=[DEMO_GOAL])


def _analyze(terminal: Terminal, inputs: list[str], output: Path, as_json: bool, **options: Any) -> None:
    from clickbraid.api import analyze
    from clickbraid.report.terminal import print_summary
    from clickbraid.store.folder import check_folder
    from clickbraid.store.format import encode_summary
    from clickbraid.summary.change import is_stub

    check_folder(output, inputs)
    result = analyze(inputs, progress=terminal.progress, **options)
    baseline = options.get("baseline")
    if baseline and baseline.resolve() == output.resolve() and (reason := is_stub(result.summary.baseline)):
        raise InputError(f"{reason} So {output} was left as it is. Give the rotated log, or write to another folder.")
    report = result.save(output)
    terminal.end_progress()
    if as_json:
        sys.stdout.buffer.write(encode_summary(result.summary))
    else:
        print_summary(result.summary, terminal.out)
        terminal.say(f"The report is in {report}")


@app.command()
@takes(VISITS, STRANDS, READING, RESOURCES)
def sessions(inputs: Inputs, output: TableFile, quiet: Quiet = False, **options: Any) -> None:
    """Write people's page views with their visitor, session and strand. --paths auto adds Back clicks."""
    with running(quiet, options.pop("threads")) as terminal:
        from clickbraid.cli.jobs import open_job

        with open_job(terminal, inputs, options, [output], paths="none") as job:
            job.write(job.views(), output, "views")


@app.command()
@takes(READING)
def parse(
    inputs: Inputs,
    output: TableFile,
    rejected: Annotated[Path | None, typer.Option(metavar="FILE", help="List the unreadable lines here.")] = None,
    threads: Annotated[int | None, typer.Option(metavar="N", help="All cores unless given.")] = None,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Write every request as it was logged, addresses included."""
    with running(quiet, threads) as terminal:
        from clickbraid.cli.jobs import count_rows, open_job
        from clickbraid.engine.listing import list_requests

        with open_job(terminal, inputs, options, [output, rejected] if rejected else [output]) as job:
            requests, unreadable = list_requests(job.source, job.workspace)
            job.write(requests, output, "requests" if job.source.type == "log" else "events")
            if rejected:
                job.write(unreadable, rejected, "unreadable lines")
            elif count := count_rows(unreadable):
                warn(f"{count:,} of the lines could not be read. --rejected FILE lists them.")


@app.command()
@takes(VISITS, READING, RESOURCES)
def dropped(inputs: Inputs, output: TableFile, quiet: Quiet = False, **options: Any) -> None:
    """Write every line that is not a page view, with its reason, addresses included."""
    with running(quiet, options.pop("threads")) as terminal:
        from clickbraid.cli.jobs import open_job
        from clickbraid.engine.listing import list_dropped
        from clickbraid.engine.settings import SESSIONS_ONLY

        with open_job(terminal, inputs, options | SESSIONS_ONLY, [output]) as job:
            job.write(list_dropped(job.source, job.settings, job.workspace), output, "lines")


@app.command()
def simulate(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="The log; .gz compresses it.")],
    lines: Annotated[int, typer.Option(min=1, metavar="N", help="How many lines.")],
    seed: Annotated[int, typer.Option(min=0, metavar="S", help="Another seed gives other visits.")] = 0,
    quiet: Quiet = False,
) -> None:
    """Write a simulated shop's Combined log, and the truth about it."""
    with running(quiet) as terminal:
        from clickbraid.simulate import simulate_log

        truth = simulate_log(output, lines, seed)
        terminal.say(f"Wrote {lines:,} lines to {output}, and the truth to {truth}")
