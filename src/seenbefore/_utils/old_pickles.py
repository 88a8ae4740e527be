"""Pickles from 0.2.0 name their classes by modules that have since moved. This lets them find today's."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "seenbefore.counters": "seenbefore.preprocessing.counters",
    "seenbefore.explanations": "seenbefore.events.explanations",
    "seenbefore.outlook": "seenbefore.forecast.outlook",
    "seenbefore.policy": "seenbefore.alerts",
    "seenbefore.policy.incident": __name__,
    "seenbefore.policy.memory": "seenbefore.alerts.memory",
    "seenbefore.policy.periods": "seenbefore.alerts.periods",
    "seenbefore.rows": "seenbefore.io",
    "seenbefore.rows.channels": "seenbefore.io.channels",
}


class Incident:
    """Holds the fields of that release's quiet period, until `Alerts` has read them."""


class _Finder(MetaPathFinder, Loader):
    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in _MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = import_module(_MOVED[module.__name__]).__getattribute__


sys.meta_path.append(_Finder())
