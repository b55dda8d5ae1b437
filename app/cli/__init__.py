"""The command line. Each command is a thin call of a library function.

A command module imports nothing heavy at its top, so that `--help` is quick.
"""

import _thread
import logging
import pkgutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from babblelab.stimuli.errors import InputError

COMMANDS = {
    "demo": "babblelab.app.cli.service:demo_command",
    "learn": "babblelab.app.cli.learning:learn",
    "speak": "babblelab.app.cli.learning:speak",
    "continuum": "babblelab.app.cli.learning:continuum",
    "render": "babblelab.app.cli.learning:render",
    "campaign": "babblelab.app.cli.learning:campaign",
    "draw": "babblelab.app.cli.learning:draw",
    "export": "babblelab.app.cli.learning:export",
    "excerpt": "babblelab.app.cli.learning:excerpt",
    "invert": "babblelab.app.cli.learning:invert",
    "train": "babblelab.app.cli.learning:train",
    "stimuli": "babblelab.app.cli.stimuli:stimuli",
    "recognise": "babblelab.app.cli.evaluation:recognise",
    "predict": "babblelab.app.cli.prediction:predict",
    "calibrate": "babblelab.app.cli.prediction:calibrate",
    "score": "babblelab.app.cli.evaluation:score",
    "report": "babblelab.app.cli.evaluation:report",
    "power": "babblelab.app.cli.evaluation:power",
    "study": "babblelab.app.cli.service:study_group",
    "serve": "babblelab.app.cli.service:serve",
    "admin": "babblelab.app.cli.service:admin_group",
}


@contextmanager
def redeliver_interrupts() -> Iterator[None]:
    """Raise KeyboardInterrupt again if it lands in a finaliser or callback, where Python would discard it."""
    previous_hook = sys.unraisablehook

    def handle_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
        if unraisable.exc_type is KeyboardInterrupt:
            threading.Timer(0.01, _thread.interrupt_main).start()  # the delay lets this hook return first
        else:
            previous_hook(unraisable)

    sys.unraisablehook = handle_unraisable
    try:
        yield
    finally:
        sys.unraisablehook = previous_hook


@contextmanager
def log_to_stderr() -> Iterator[None]:
    """Print the library's log records of level INFO and above as plain lines on standard error."""
    logger, handler = logging.getLogger("babblelab"), logging.StreamHandler()
    previous_level, previous_propagate = logger.level, logger.propagate
    logger.setLevel(logging.INFO)
    logger.propagate = False  # importing VocalTractLab adds a handler to the root logger
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)
        logger.propagate = previous_propagate


class LazyGroup(click.Group):
    """Imports commands on demand, and prints `InputError` and `OSError` without a traceback."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return pkgutil.resolve_name(COMMANDS[cmd_name]) if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with redeliver_interrupts(), log_to_stderr():
                return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click exits silently on this error
        except (InputError, OSError) as error:
            raise click.ClickException(str(error)) from error


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="babblelab")
def main() -> None:
    """Learn words on a simulated vocal tract, let machines and people listen, report what they heard."""
