"""A saved state's header and body, for tests that change one."""

import io

from seenbefore.state import saving


def pack(header, body):
    saving.write(file := io.BytesIO(), header, [body])
    return file.getvalue()


def unpack(data):
    header, body = saving.read(io.BytesIO(data))
    return header, body.read(body.left)
