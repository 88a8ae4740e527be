"""The kinds of flag, and how the text of each is read."""

import csv
import json
from collections.abc import Callable
from typing import Any

import click

FILE = click.Path(dir_okay=False, readable=False)
_SEPARATORS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}


def _listed(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> list[str]:
    """Names separated by commas. One that holds a comma goes in double quotes."""
    lines = (" ".join(text.splitlines()) for text in given)
    return [
        name.strip() for names in csv.reader(lines, skipinitialspace=True) for name in names if name.strip()
    ]


def _separator(_: click.Context, __: click.Parameter, text: str | None) -> str | None:
    return text and _SEPARATORS.get(text.lower(), text)


def _levels(context: click.Context, parameter: click.Parameter, given: tuple[str, ...]) -> list[float]:
    levels = (click.FLOAT(text, parameter, context) for text in _listed(context, parameter, given))
    return list(dict.fromkeys(levels))


def _numbers(text: str) -> list[float]:
    return [float(cell) for cell in text.split(",")]


def _setting(_: click.Context, __: click.Parameter, text: str | None) -> Any:
    """A number, a list, a matrix or a word. The tracker says which of them it takes."""
    if text is None:
        return None
    for read in (int, float, json.loads if text.startswith("[") else _numbers):
        try:
            return read(text)
        except ValueError:
            continue
    return text.lower()


def _season(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    found = _setting(context, parameter, text)
    return _listed(context, parameter, (found,)) if isinstance(found, str) and "," in found else found


def _kind(**how: Any) -> Callable[..., Callable[[Any], Any]]:
    def flag(spellings: str, metavar: str, help: str, **more: Any) -> Callable[[Any], Any]:
        return click.option(*spellings.split(), metavar=metavar, help=help, **how, **more)

    return flag


file = _kind(type=FILE)
names = _kind(multiple=True, callback=_listed)
levels = _kind(multiple=True, callback=_levels)
setting = _kind(callback=_setting)
season = _kind(callback=_season)
separator = _kind(callback=_separator)
