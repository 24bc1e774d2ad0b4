"""A state machine of writers, readers and kills: a kill at any point leaves a whole version."""

import itertools
import shutil
import sys
from contextlib import ExitStack, contextmanager

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from nutchscrapy.store import table, views
from nutchscrapy.store.files import Folder
from nutchscrapy.store.table import LinkDb
from tests.store.test_table import contents, replace

KEYS = [f"http://host{number % 5}/{number}" for number in range(24)]
CHANGES = st.dictionaries(st.sampled_from(KEYS), st.integers(0, 3), min_size=1, max_size=12)
# Only these change a folder, so a kill between two of them leaves what a kill just before the second does.
CHANGING_CALLS = {"open", "write", "link", "rename", "unlink", "mkdir", "rmdir"}


@contextmanager
def before_each_change(act):
    def watch(frame, event, function):
        if event == "c_call" and function.__name__ in CHANGING_CALLS:
            act()

    sys.setprofile(watch)
    try:
        yield
    finally:
        sys.setprofile(None)


def listing(folder):
    return {(path, path.is_file() and path.stat().st_size) for path in folder.rglob("*")}


class Machine(RuleBasedStateMachine):
    """A version is its number of turns, which is kept in the state, and its links."""

    def __init__(self, db, root, outcomes):
        super().__init__()
        self.db, self.outcomes = db, outcomes
        self.places = (root / str(number) for number in itertools.count())
        self.folder = Folder(next(self.places))
        self.turn, self.links = 0, {}
        self.readers, self.closing = [], ExitStack()

    def teardown(self):
        self.closing.close()

    def version_in(self, dataset):
        return dataset.check_fully().state.get("rounds", 0), contents(self.db, dataset.rows())

    def version_at(self, folder):
        with LinkDb.read(folder, missing_ok=True) as dataset:
            return self.version_in(dataset)

    @property
    def version(self):
        return self.turn, sorted((key, to) for key, targets in self.links.items() for to in targets)

    def write(self, changes, seize=False, commits=True):
        changes = {key: [f"{self.turn}-{n}" for n in range(count)] for key, count in changes.items()}
        with LinkDb.write(self.folder, create=True, seize=seize) as writer:
            replace(self.db, writer, changes)
            if commits:
                writer.commit(rounds=self.turn + 1)
                self.turn, self.links = self.turn + 1, self.links | changes

    @rule(changes=CHANGES, seize=st.booleans(), commits=st.booleans())
    def write_to_the_end(self, changes, seize, commits):
        self.write(changes, seize, commits)
        if not self.readers and self.turn:
            with LinkDb.read(self.folder) as dataset:
                assert set(self.folder.names()) == {dataset.manifest.name, *dataset.manifest.file_names()}

    @rule(changes=CHANGES, seize=st.booleans(), commits=st.booleans(), choice=st.integers(0, 100))
    def write_and_be_killed(self, changes, seize, commits, choice):
        """Copy the folder at each moment of a write, check every copy, and go on from one of them."""
        before, old, copies, seen = self.version, (self.turn, self.links), [], []

        def copy():
            if self.folder.exists() and (now := listing(self.folder.path)) not in seen[-1:]:
                seen.append(now)
                copies.append(Folder(shutil.copytree(self.folder.path, next(self.places))))

        with before_each_change(copy):
            self.write(changes, seize, commits)
        found = [self.version_at(folder) for folder in copies]
        early = found.count(before)
        assert found == [before] * early + [self.version] * (len(found) - early)
        self.folder = copies[chosen := choice % len(copies)]
        if chosen < early:
            self.turn, self.links = old
        self.outcomes.add("old" if chosen < early else "new")

    @precondition(lambda self: self.turn and len(self.readers) < 2)
    @rule()
    def open_a_reader(self):
        self.readers.append((self.closing.enter_context(LinkDb.read(self.folder)), self.version))

    @precondition(lambda self: self.readers)
    @rule()
    def close_a_reader(self):
        reader, then = self.readers.pop(0)
        with reader:
            assert self.version_in(reader) == then

    @invariant()
    def the_last_commit_is_what_is_read(self):
        assert self.version_at(self.folder) == self.version


@pytest.mark.parametrize("examples", [5, pytest.param(25, marks=pytest.mark.ci)])
def test_a_kill_at_any_point_leaves_a_whole_version(tmp_path_factory, monkeypatch, examples):
    monkeypatch.setattr("os.fsync", lambda _: None)
    monkeypatch.setattr(table, "PARTITION_ROWS", 16)
    monkeypatch.setattr(table, "SMALL_BASE_ROWS", 3)
    outcomes = set()
    with views.reader() as db:
        run_state_machine_as_test(
            lambda: Machine(db, tmp_path_factory.mktemp("kills"), outcomes),
            settings=settings(
                max_examples=examples,
                stateful_step_count=12,
                derandomize=True,
                deadline=None,
                suppress_health_check=list(HealthCheck),
            ),
        )
    assert outcomes == {"old", "new"}
