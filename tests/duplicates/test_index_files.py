"""The file of an index: damage, locks, a full disk, permissions, and what it tells about its owner."""

import random
import shutil
import sqlite3
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import PureWindowsPath

import pandas as pd
import pytest

import pairlab
from pairlab import Index, PairlabError
from pairlab.duplicates import database
from pairlab.duplicates.encoding import RecordEncoder
from pairlab.duplicates.excerpts import Follower
from tests.helpers import command, sample_rows, write_csv

TEXTS = [row["text"] for row in sample_rows("reviews_en.csv")[:40]]


@pytest.fixture
def index(flags, tmp_path):
    return Index.build(TEXTS, tmp_path / "index", **flags)


@pytest.fixture
def file(index, tmp_path):
    return tmp_path / "index" / "index.sqlite"


def test_damaged_bytes_change_no_answer_or_are_reported(index, file):
    whole, expected = file.read_bytes(), index.query(TEXTS)
    draws, messages = random.Random(0), []
    for size in [1, 16, 512, 4096] * 15:
        start = draws.randrange(100, len(whole) - size)
        noise = bytes(size) if size > 16 else draws.randbytes(size)
        file.write_bytes(whole[:start] + noise + whole[start + size :])
        index._follower = Follower(index._follower.fit)  # as after opening, without loading the encoder
        try:
            pd.testing.assert_frame_equal(index.query(TEXTS), expected)
        except PairlabError as error:
            messages.append(str(error))
    assert len(messages) > 10
    assert all("is damaged" in message for message in messages)


@pytest.mark.parametrize("kept", [0, 5000])
def test_a_cut_file_is_reported(index, file, kept):
    file.write_bytes(file.read_bytes()[:kept])
    with pytest.raises(PairlabError, match="is damaged"):
        index.add(["A new text"])


def test_a_lock_is_waited_for_in_steps_that_ctrl_c_can_end_and_is_no_damage(index, file, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    with closing(sqlite3.connect(file, isolation_level=None)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(database.time, "sleep", interrupt)
            len(index)
        with monkeypatch.context() as patch, pytest.raises(PairlabError, match="Another process is using it"):
            patch.setattr(database, "LOCK_SECONDS", 0)
            len(index)
        monkeypatch.setattr(database.time, "sleep", lambda _: other.rollback())
        assert len(index) == len(TEXTS)


def test_a_full_disk_is_no_damage_and_loses_nothing(index, monkeypatch):
    def connect_to_a_full_disk(path, **options):  # as in Python 3.15, the options are keywords
        connection = connect(path, **options)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    connect = sqlite3.connect
    monkeypatch.setattr(sqlite3, "connect", connect_to_a_full_disk)
    with pytest.raises(PairlabError, match="Free some disk space"):
        index.add([f"{text} Again." for text in TEXTS])
    assert len(index) == len(TEXTS)


def test_odd_paths_and_a_windows_share_open(index, file, flags, tmp_path):
    moved = file.parent.rename(tmp_path / "a b#?mode=ro%41é")
    assert Index.open(moved, **flags).add(["A new text"]) == 1
    assert database.address(PureWindowsPath(r"\\server\share\i")) == "file:////server/share/i?mode=rw"
    assert database.address(PureWindowsPath(r"C:\i")) == "file:///C:/i?mode=rw"


def test_only_its_owner_can_read_it_and_it_keeps_no_removed_text_nor_the_owner_s_home(
    flags, tiny, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path / "alice"))
    encoder = shutil.copytree(tiny.bert, tmp_path / "alice" / "encoder")
    rows = {"id": ["a", "b"], "text": ["A secret " * 999, "Another secret " * 999]}
    Index.build(rows, tmp_path, id_column="id", bi_model_name_or_path=encoder)
    index = Index.open(tmp_path)
    index.add({"id": ["a"], "text": ["Nothing"]})
    index.remove("b")
    assert (tmp_path / "index.sqlite").stat().st_mode & 0o077 == 0
    assert b"secret" not in (tmp_path / "index.sqlite").read_bytes()
    assert b"alice" not in (tmp_path / "index.sqlite").read_bytes()


def test_of_two_builds_at_once_one_is_refused(flags, tmp_path, monkeypatch):
    def encode_and_be_overtaken(*arguments):
        monkeypatch.undo()
        Index.build(TEXTS[:3], tmp_path, **flags)
        return RecordEncoder.encode(*arguments)

    monkeypatch.setattr(RecordEncoder, "encode", encode_and_be_overtaken)
    with pytest.raises(PairlabError, match="Another process has built an index"):
        Index.build(TEXTS, tmp_path, **flags)
    assert len(Index.open(tmp_path, **flags)) == 3


def test_an_open_index_follows_a_rebuild_with_other_columns_and_another_encoder(index, file, tiny):
    reader = Index.open(file.parent, max_vetoed=0)
    reader.query(TEXTS[:1])
    shutil.rmtree(file.parent)
    rows = [{"title": "Rain", "body": "It pours"}]
    Index.build(rows, file.parent, bi_model_name_or_path=tiny.roberta)
    assert reader.query(rows)[["text_2", "cosine"]].values.tolist() == [["Rain\nIt pours", pytest.approx(1, abs=1e-4)]]


@pytest.mark.parametrize("flag", ["index_dir", "output_file", "pairs_file"])
def test_a_place_that_cannot_be_written_is_refused_before_any_model_loads(tmp_path, flag):
    source = write_csv(tmp_path / "in.csv", [["text"], ["one"]])
    files = {"input_file": source, "output_file": tmp_path / "out.csv", flag: source / "below_a_file.csv"}
    with pytest.raises(PairlabError, match="Cannot write .*below_a_file"):
        command("mine", bi_model_name_or_path=tmp_path / "no_model", **files)
    with pytest.raises(PairlabError, match="Cannot write the index"):
        Index.build(source, source / "index", bi_model_name_or_path=tmp_path / "no_model")


def test_a_thread_with_an_accented_text_does_not_disturb_the_batch_of_another(index, monkeypatch):
    def set_and_let_another_thread_in(*arguments, **options):
        monkeypatch.undo()
        tokenizer.set_truncation_and_padding(*arguments, **options)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(index.add, ["café"]).result()

    tokenizer = index.models.encoder.model.members[0].reader.tokenizer
    monkeypatch.setattr(tokenizer, "set_truncation_and_padding", set_and_let_another_thread_in)
    assert list(index.query(TEXTS[:9], top_k=1)["text_2"]) == TEXTS[:9]
    assert len(index) == len(TEXTS) + 1


def test_memory_does_not_grow_with_the_number_of_text_columns(flags):
    def peak(width):
        table = {f"column {number}": TEXTS[:3] for number in range(width)}
        tracemalloc.start()
        pairlab.mine(table, text_columns=list(table), **flags)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(20) < peak(1) + 40e6
