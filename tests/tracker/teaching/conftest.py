import envelopes
import pytest

import seenbefore as sb


@pytest.fixture(params=["working", "durable"])
def reopened(request):
    """Save a tracker and load it, as the same model does and as a later one would."""

    def reopen(tracker):
        header, body = envelopes.unpack(tracker.to_bytes())
        if request.param == "durable":
            header["model"] = "another"
        return sb.Tracker.from_bytes(envelopes.pack(header, body))

    return reopen
