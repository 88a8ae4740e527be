"""The file of a `--plot`."""

import io
import os
from typing import TYPE_CHECKING

from seenbefore._utils.atomic import replacing
from seenbefore._utils.errors import InputError
from seenbefore.tables.appending import write_all

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def _format(path: str) -> str:
    return os.path.splitext(path)[1][1:].lower()


def require_format(path: str | None) -> None:
    if path is not None:
        if _format(path) not in ("png", "svg", "pdf"):
            raise InputError(f"--plot takes a .png, .svg or .pdf file, not {path}")
        import seenbefore.report.plotting  # noqa: F401 (A missing extra must show before a long run.)


def save(figure: "Figure", path: str) -> None:
    picture = io.BytesIO()
    figure.savefig(picture, format=_format(path))
    with replacing(path) as file:
        write_all(file, picture.getvalue())
