"""The working tier: the kernel's memory word for word, which only the same model can read."""

import hashlib
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

import numpy as np

from seenbefore import kernel
from seenbefore.base import limits
from seenbefore.state.durable import INDEX, Bounds
from seenbefore.state.memory.block import Block


@cache
def _sources() -> bytes:
    """A digest of the code that gives the words their meaning. Line endings make no difference."""
    folders = (Path(kernel.__file__).parent, Path(__file__).parent)
    paths = [path for folder in folders for path in sorted(folder.rglob("*.py"), key=Path.as_posix)]
    texts = (path.read_text("utf-8") for path in (*paths, Path(limits.__file__)))
    return hashlib.sha256("".join(texts).encode()).digest()


class Dump:
    """Which words of one layout are saved, and what they can hold.

    The links between arrays are not saved, so no file can make the kernel look outside its memory.
    A whole number with no bounds of its own is a count or -1. A real one may be anything, as scratch is.
    """

    def __init__(self, blank: Block, unsaved: Collection[str], bounds: Mapping[str, Bounds]) -> None:
        self._paths = [path for path in blank.paths if path not in unsaved]
        owners = Block(blank.shape, blank.layout, np.full(blank.layout.size, 0xFF, np.uint8))
        for number, path in enumerate(self._paths):
            owners[path].view(np.int64)[...] = number
        words = owners.memory.view(np.int64)
        self._is_saved = words >= 0
        self._owners = words[self._is_saved].astype(np.int16)

        whole = [path for path in self._paths if blank[path].dtype.kind == "i"]
        bounds = dict.fromkeys(whole, INDEX) | dict(bounds)
        self._is_whole = np.isin(self._paths, whole)[self._owners]
        self._is_free = ~np.isin(self._paths, list(bounds))[self._owners]
        self._lowest, self._highest = np.array([bounds.get(path, (0, 0)) for path in self._paths], float).T

        fields = [(path, blank[path].dtype.name, blank[path].shape) for path in self._paths]
        self.fingerprint = hashlib.sha256(_sources() + repr(fields).encode()).hexdigest()[:32]

    def write(self, block: Block) -> bytes:
        return block.memory.view(np.int64)[self._is_saved].astype("<i8", copy=False).tobytes()

    def read(self, block: Block, data: bytes) -> None:
        if len(data) != 8 * len(self._owners):
            raise ValueError("its working tier has the wrong size")
        block.memory.view(np.int64)[self._is_saved] = np.frombuffer(data, "<i8")

    def check(self, block: Block) -> None:
        words = block.memory.view(np.int64)[self._is_saved]
        values = np.where(self._is_whole, words, words.view(np.float64))
        within = (values >= self._lowest.take(self._owners)) & (values <= self._highest.take(self._owners))
        if not (possible := within | self._is_free).all():
            at = possible.argmin()
            raise ValueError(f"{self._paths[self._owners[at]]} holds {values[at]:g}, which is impossible")
