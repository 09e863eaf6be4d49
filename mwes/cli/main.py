"""The `mwes` command: finds the verb, and turns failures into one line and an exit status."""

import importlib
import io
import logging
import pkgutil
import sys
from typing import Any

import click

from mwes._util import progress
from mwes.cli import verbs
from mwes.cli.output import printable
from mwes.errors import Error, UsageError


class _StandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(prefix + printable(record.getMessage()), err=True)


class _Verbs(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(verbs.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return importlib.import_module(f"{verbs.__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        log, handler = logging.getLogger("mwes"), _StandardError()
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        if isinstance(sys.stdout, io.TextIOWrapper):  # A pipe's encoding may lack a name's letters.
            sys.stdout.reconfigure(errors="backslashreplace")
        progress.shown.set(sys.stderr.isatty())
        try:
            return super().invoke(ctx)
        except UsageError as error:
            raise click.UsageError(printable(str(error))) from None
        except BrokenPipeError:
            raise  # click ends quietly, as `mwes list | head` expects
        except (Error, OSError) as error:
            raise click.ClickException(printable(str(error))) from None
        finally:
            log.removeHandler(handler)


@click.group(cls=_Verbs, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="mwes")
def main() -> None:
    """Search skeleton recordings by movement. Start with `mwes demo`."""
