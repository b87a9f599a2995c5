"""The commands. Each imports what it needs when it runs, so that help and errors come at once."""

import gc
import io
import signal
import sys

import typer

from faultsearch.cli import data, jobs, runs
from faultsearch.errors import FaultsearchError

app = typer.Typer(
    help="Hyperparameter search for machine fault diagnosis.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for command in (
    *(jobs.demo, data.fit, data.inspect, data.predict, data.evaluate, data.explain, runs.export),
    *(
        jobs.prepare,
        jobs.run,
        jobs.submit,
        jobs.k8s,
        runs.status,
        runs.logs,
        runs.table,
        runs.report,
    ),
):
    app.command()(command)


def main() -> None:
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # not every terminal has every letter
    try:
        app()
    except (FaultsearchError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(getattr(error, "exit_status", 1))
    finally:
        gc.freeze()  # collecting torch's and Ray's objects on the way out takes half a second
