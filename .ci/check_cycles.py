"""Fails on any cycle in import-linter's graph. Its own contracts miss one through an `__init__.py`."""

from graphlib import TopologicalSorter

import grimp

graph = grimp.build_graph("seenbefore", cache_dir=None)
TopologicalSorter({name: graph.find_modules_directly_imported_by(name) for name in graph.modules}).prepare()
