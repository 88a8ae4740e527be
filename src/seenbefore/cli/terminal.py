"""Text for people. Nothing from a user's data is read as markup or as a control sequence."""

import io
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from seenbefore._utils.files import STANDARD_OUTPUT_NAME, writing_to

_PIPED_WIDTH = 120
_STANDARD_ERROR_NAME = "standard error"


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that a terminal shows them and obeys none."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def warn(message: str) -> None:
    with writing_to(_STANDARD_ERROR_NAME, may_be_pipe=True):
        click.echo(f"seenbefore: {printable(message)}", err=True)


class Screen:
    def __init__(self, *, stderr: bool = False) -> None:
        stream = sys.stderr if stderr else sys.stdout
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
        self._console = Console(stderr=stderr, width=None if stream.isatty() else _PIPED_WIDTH)
        self.width = self._console.width

    def say(self, text: str = "") -> None:
        self._print(Text(printable(text)), soft_wrap=True)

    def heading(self, text: str) -> None:
        self._print(Text())
        self._print(Text(printable(text), style="bold"), soft_wrap=True)

    def table(self, header: Sequence[str], rows: Iterable[Sequence[str]], words: Sequence[int] = ()) -> None:
        """Columns are set to the right, as for numbers, except those whose places are in `words`."""
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for place, name in enumerate(header):
            table.add_column(
                Text(printable(name)), justify="left" if place in words else "right", overflow="fold"
            )
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        self._print(table)

    def _print(self, content: Text | Table, soft_wrap: bool = False) -> None:
        with writing_to(
            _STANDARD_ERROR_NAME if self._console.stderr else STANDARD_OUTPUT_NAME, may_be_pipe=True
        ):
            self._console.print(content, soft_wrap=soft_wrap)


@contextmanager
def progress_bar(wanted: bool) -> Iterator[Callable[[float], None]]:
    """Gives a function that takes the share done. The bar is drawn only on a terminal."""
    if not (wanted and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Tracking", total=1)
        yield lambda share: bar.update(task, completed=share)
