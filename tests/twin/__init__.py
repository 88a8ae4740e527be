"""Slow twins of the compiled filters, written to be read. docs/internals/model.md states the same equations.

They import nothing from the package and have their own copies of its constants, so a change to the
model must be made in both.
"""
