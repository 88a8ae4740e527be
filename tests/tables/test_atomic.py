import os
import stat

import pytest

from seenbefore._utils.atomic import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files")


def test_the_target_changes_only_at_the_end(tmp_path):
    target = tmp_path / "state"
    target.write_bytes(b"old")
    with replacing(target) as file:
        file.write(b"new")
        file.flush()
        assert target.read_bytes() == b"old"
    assert target.read_bytes() == b"new"
    assert os.listdir(tmp_path) == ["state"]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_a_failure_keeps_the_old_file_and_leaves_no_other(tmp_path, error):
    target = tmp_path / "state"
    target.write_bytes(b"old")
    with pytest.raises(error), replacing(target) as file:
        file.write(b"new")
        raise error
    assert target.read_bytes() == b"old"
    assert os.listdir(tmp_path) == ["state"]


def test_an_error_names_the_target(tmp_path):
    target = tmp_path / "absent" / "state"
    with pytest.raises(FileNotFoundError) as caught, replacing(target):
        pass
    assert caught.value.filename == str(target)


@posix
@pytest.mark.parametrize("mode", [0o600, 0o666])
def test_links_and_permissions_stay(tmp_path, mode):
    target, link = tmp_path / "state", tmp_path / "link"
    target.write_bytes(b"old")
    target.chmod(mode)
    link.symlink_to(target)
    with replacing(link) as file:
        file.write(b"new")
    assert link.is_symlink()
    assert target.read_bytes() == b"new"
    assert stat.S_IMODE(target.stat().st_mode) == mode


@posix
def test_a_fifo_is_written_directly(tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    reader = os.open(fifo, os.O_RDONLY | os.O_NONBLOCK)
    with replacing(fifo) as file:
        file.write(b"new")
    assert os.read(reader, 10) == b"new"
    assert fifo.is_fifo()
    os.close(reader)


@posix
def test_a_descriptor_that_leads_to_a_file_is_written_directly(tmp_path):
    log = tmp_path / "log"
    log.write_bytes(b"old")
    with log.open("ab") as opened, replacing(f"/dev/fd/{opened.fileno()}") as file:
        file.write(b"new")
    assert log.read_bytes() == b"oldnew"
