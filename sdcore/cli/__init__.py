"""The `sdcore` command. Each subcommand is a module here with a `command`, imported when used."""

import atexit
import gc
import importlib
import io
import os
import pkgutil
import sys
import warnings
from typing import Any

import click

import sdcore
from sdcore.support import files, limits


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(__path__) if module.name[0] != "_"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        # A short command is mostly start and exit, which the collector and BLAS threads slow.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        atexit.register(gc.freeze)
        with limits.compiling():
            return importlib.import_module(f"{__name__}.{cmd_name}").command

    def invoke(self, ctx: click.Context) -> Any:
        warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
        if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe on Windows is in a code page
            sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
        token = files.inputs.set(set())
        ctx.call_on_close(lambda: files.inputs.reset(token))
        try:
            return super().invoke(ctx)
        except sdcore.Error as error:
            raise click.ClickException(str(error)) from error
        except MemoryError as error:
            raise click.ClickException("there is not enough memory for this job") from error
        except click.UsageError as error:
            error.exit_code = 1  # type: ignore[misc]
            raise


@click.group(cls=Commands)
@click.version_option(sdcore.__version__, prog_name="sdcore")
def main() -> None:
    """Run, check and convert system-dynamics models."""
