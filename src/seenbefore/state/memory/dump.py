"""The working tier: the kernel's memory word for word, which only the same model can read."""

import hashlib
import json

import numpy as np
from numpy.typing import NDArray

from seenbefore.kernel.simd.fields import INDEX
from seenbefore.kernel.step import FIELDS
from seenbefore.state.memory.block import Block

# Raise this when the kernel's behaviour or its memory changes. tests/state/test_model_version.py notices.
MODEL_VERSION = 2
_UNSAVED = -1


def _words(block: Block) -> NDArray[np.int64]:
    return block.memory.view(np.int64)


class Dump:
    """Which words of one layout are saved, and what they can hold.

    Most lanes are empty, so a dump is a bit for each word, and then those that differ from a new state's.
    The links between arrays are not saved, so no file can make the kernel look outside its memory.
    """

    def __init__(self, blank: Block) -> None:
        self._blank, self._paths = _words(blank), [path for path in FIELDS if FIELDS[path].role == "state"]
        owners = Block(blank.shape, blank.layout, np.empty(blank.layout.size, np.uint8))
        _words(owners)[:] = _UNSAVED
        for number, path in enumerate(self._paths):
            owners[path].view(np.int64)[...] = number
        self._owners = _words(owners).astype(np.int16)
        self._is_saved = self._owners != _UNSAVED

        whole = [path for path in self._paths if blank[path].dtype.kind == "i"]
        bounds = dict.fromkeys(whole, INDEX) | {
            path: one.bounds for path, one in FIELDS.items() if one.bounds
        }
        self._is_whole, self._is_free = np.isin(self._paths, whole), ~np.isin(self._paths, list(bounds))
        self._lowest, self._highest = np.array([bounds.get(path, (0, 0)) for path in self._paths], float).T

        places = [blank.paths[path] for path in self._paths if blank[path].size]
        fields = sorted((each.offset, each.kind.name, each.shape, each.strides) for each in places)
        self.layout = hashlib.sha256(json.dumps([blank.layout.size, fields]).encode()).hexdigest()[:32]
        """A digest of where the saved fields lie, whatever they are called."""

    def _is_changed(self, block: Block) -> NDArray[np.bool_]:
        return np.asarray((_words(block) != self._blank) & self._is_saved)

    def write(self, block: Block) -> bytes:
        is_changed = self._is_changed(block)
        words = _words(block)[is_changed].astype("<i8", copy=False)
        return np.packbits(is_changed).tobytes() + words.tobytes()

    def read(self, block: Block, data: bytes) -> None:
        """Into a new state."""
        size = -(-len(self._blank) // 8)
        is_changed = np.unpackbits(np.frombuffer(data[:size], np.uint8), count=len(self._blank)).view(bool)
        places = np.flatnonzero(is_changed)
        if len(data) != size + 8 * len(places) or not self._is_saved[places].all():
            raise ValueError("its working tier has the wrong size or layout")
        _words(block)[places] = np.frombuffer(data[size:], "<i8")

    def check(self, block: Block) -> None:
        places = np.flatnonzero(self._is_changed(block))
        words, owners = _words(block)[places], self._owners[places].astype(np.intp)
        values = np.where(self._is_whole[owners], words, words.view(np.float64))
        is_within = (values >= self._lowest[owners]) & (values <= self._highest[owners])
        is_missing = np.isnan(values) & np.isnan(self._blank[places].view(np.float64))
        if not (possible := is_within | is_missing | self._is_free[owners]).all():
            at = possible.argmin()
            raise ValueError(f"{self._paths[owners[at]]} holds {values[at]:g}, which is impossible")
