"""Whatever is done to an index, by whichever thread or process, it holds what a dict would."""

import multiprocessing
import os
import shutil
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from pairlab import Index, PairlabError
from pairlab.duplicates import layout

FORK = multiprocessing.get_context("fork")
TEXTS = [f"The {thing} is {state}" for thing in ("printer", "lift", "café") for state in ("broken", "slow", "gone")]
KINDS = st.sampled_from(["named", "guessed", "none"])
BATCHES = st.dictionaries(st.integers(2, 7), st.sampled_from(TEXTS), min_size=1, max_size=4)


def in_processes(*actions):
    processes = [FORK.Process(target=action) for action in actions]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    return [process.exitcode for process in processes]


def in_threads(*actions):
    with ThreadPoolExecutor(len(actions)) as pool:
        return list(pool.map(lambda action: action(), actions))


def die_before_the_commit():
    """Kill this process in its next change, when SQLite has begun to overwrite the file."""

    def write_and_die(database, about):
        write_about(database, about)
        database.execute("PRAGMA cache_size = 1")
        database.execute("CREATE TABLE ballast AS SELECT zeroblob(500000)")
        os.kill(os.getpid(), signal.SIGKILL)

    write_about, layout.write_about = layout.write_about, write_and_die


class IndexAndDict(RuleBasedStateMachine):
    """`expected` maps what a record is known by to its text: a named id, a guessed id with the text, or the text."""

    def __init__(self, flags, scratch):
        super().__init__()
        self.flags = flags
        self.folder = Path(tempfile.mkdtemp(dir=scratch)) / "index"
        self.fresh = count(100)
        self.shown = {}

    def rows(self, batch, spell=int):
        texts = {"text": list(batch.values())}
        return texts if self.kind == "none" else texts | {"id": list(map(spell, batch))}

    def as_dict(self, batch):
        keys = {"named": map(str, batch), "guessed": zip(map(str, batch), batch.values(), strict=True)}
        return dict(zip(keys.get(self.kind, batch.values()), batch.values(), strict=True))

    def build(self, kind, batch):
        self.kind = kind
        named = {"id_column": "id"} if kind == "named" else {}
        Index.build(self.rows(batch), self.folder, **named, **self.flags)
        self.expected = self.as_dict(batch)

    @initialize(kind=KINDS, batch=BATCHES)
    def start(self, kind, batch):
        self.build(kind, batch)
        self.reopen()

    @rule()
    def reopen(self):
        self.index = Index.open(self.folder, max_vetoed=0)

    @rule(batch=BATCHES, spell=st.sampled_from([int, float, str]))
    def add(self, batch, spell):
        new = self.as_dict(batch)
        assert self.index.add(self.rows(batch, spell)) == len(new.items() - self.expected.items())
        self.expected |= new

    @rule(run=st.sampled_from([in_threads, in_processes]), shared=BATCHES)
    def add_at_the_same_time(self, run, shared):
        batches = [shared | {number: f"Ticket {number}"} for number in (next(self.fresh), next(self.fresh))]
        new = self.as_dict(batches[0]) | self.as_dict(batches[1])
        results = run(*(lambda batch=batch: self.index.add(self.rows(batch)) for batch in batches))
        assert sum(results) == (len(new.items() - self.expected.items()) if run is in_threads else 0)
        self.expected |= new

    @rule(place=st.integers(0, 20))
    def remove(self, place):
        with pytest.raises(PairlabError, match="Nothing was removed"):
            self.index.remove([*(identifier for identifier, _ in self.shown.values()), "unknown"])
        if self.shown:
            key = sorted(self.shown)[place % len(self.shown)]
            identifier, row = self.shown[key]
            is_unique = [other for other, _ in self.shown.values()].count(identifier) == 1
            self.index.remove(int(identifier) if is_unique else f"{identifier}#{row}")
            del self.expected[key]

    def kill_an_add(self):
        def add():
            die_before_the_commit()
            self.index.add(self.rows({2: "This is never stored"}))

        assert in_processes(add) == [-signal.SIGKILL]
        assert (self.folder / "index.sqlite-journal").stat().st_size > 0

    @rule()
    def kill(self):
        self.kill_an_add()

    @rule(kind=KINDS, batch=BATCHES, after=st.sampled_from(["nothing", "a killed add", "a killed build"]))
    def rebuild(self, kind, batch, after):
        if after == "a killed add":
            self.kill_an_add()
            (self.folder / "index.sqlite").unlink()
        else:
            shutil.rmtree(self.folder)
        if after == "a killed build":
            assert in_processes(lambda: die_before_the_commit() or self.build(kind, batch)) == [-signal.SIGKILL]
        self.build(kind, batch)
        assert {path.suffix for path in self.folder.iterdir()} <= {".sqlite", ".lock"}

    @invariant()
    def agrees(self):
        assert len(self.index) == len(self.expected)
        self.shown = {}
        for record in self.index._current().store.read().records:
            key = {"named": record.id, "guessed": (record.id, record.text), "none": record.text}[self.kind]
            assert self.expected[key] == record.text
            self.shown[key] = record.id, record.number
        assert self.shown.keys() == self.expected.keys()

        texts = sorted({*TEXTS, *self.expected.values()})
        pairs = self.index.query(texts, top_k=1)
        exact = pairs[pairs["decided_by"] == "exact"]
        assert set(exact["text_2"]) == set(self.expected.values())
        assert set(zip(exact["id_2"], exact["row_2"], strict=True)) <= set(self.shown.values())


def test_an_index_agrees_with_a_dict(flags, tmp_path):
    options = settings(max_examples=8, stateful_step_count=10)
    run_state_machine_as_test(lambda: IndexAndDict(flags, tmp_path), settings=options)
