"""A saved state's header and body, for tests that change one."""

import io

from seenbefore.state import envelope


def pack(header, body):
    envelope.write(file := io.BytesIO(), header, [body])
    return file.getvalue()


def unpack(data):
    header, body = envelope.read(io.BytesIO(data))
    return header, body.read(body.left)
