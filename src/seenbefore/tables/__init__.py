"""Files and pipes to blocks of rows, and back. Importing this package imports Polars."""

from seenbefore.tables.opening import open_table
from seenbefore.tables.table import Block, Table
from seenbefore.tables.writers import Writer, open_writer, require_distinct

__all__ = ["Block", "Table", "Writer", "open_table", "open_writer", "require_distinct"]
