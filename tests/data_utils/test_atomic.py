import pytest

from data_utils.atomic import atomic_write, write_text


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    write_text(tmp_path / "a.txt", ["old"])
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "a.txt") as temporary:
        temporary.write_text("new")
        raise KeyboardInterrupt
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    (tmp_path / "a.txt").touch(0o640)
    (tmp_path / "link.txt").symlink_to("a.txt")
    write_text(tmp_path / "link.txt", ["好\n", "b"])
    assert (tmp_path / "a.txt").read_bytes() == "好\nb".encode()
    assert (tmp_path / "a.txt").stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "link.txt").is_symlink()


def test_a_new_file_has_the_usual_permissions_whatever_wrote_it(tmp_path):
    (tmp_path / "usual").touch()
    with atomic_write(tmp_path / "new" / "weights") as temporary:
        temporary.unlink()
        temporary.touch(0o600)
    assert (tmp_path / "new" / "weights").stat().st_mode == (tmp_path / "usual").stat().st_mode
