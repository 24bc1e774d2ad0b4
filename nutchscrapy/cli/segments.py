"""The two ways to name segments on a command line: one by one, or a folder of them with -dir."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from nutchscrapy.cli.call import Call
from nutchscrapy.cli.console import tell
from nutchscrapy.cli.project import folder_for
from nutchscrapy.cli.syntax import Flag
from nutchscrapy.errors import InputError
from nutchscrapy.text import counted

if TYPE_CHECKING:
    from nutchscrapy.steps.job import Job
    from nutchscrapy.store.segment import Segment

SEGMENTS = "(-dir <segments> | <segment>...)"
DIR = Flag("-dir", "use every segment in this folder", "<segments>", repeats=True)

_MOST_LISTED = 5


@dataclass(frozen=True, slots=True)
class GivenSegments:
    named: list[Segment]
    # Those named, and those found with -dir, oldest first.
    all: list[Segment]

    @classmethod
    def of(cls, call: Call, locations: Sequence[str]) -> GivenSegments:
        from nutchscrapy.store.segment import segments_in

        if not (locations or call.has(DIR.name)):
            raise InputError("name a segment, or a folder of them with -dir")
        named = [segment_at(call, location) for location in locations]
        found = [
            segment
            for folder in call.flags.get(DIR.name, [])
            for segment in segments_in(folder_for(call, folder))
        ]
        distinct = {segment.identity: segment for segment in named + found}
        return cls(named, sorted(distinct.values(), key=lambda segment: segment.name))

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Keep `prune` from deleting their files meanwhile."""
        with ExitStack() as stack:
            for folder in {each.folder.parent.location: each.folder.parent for each in self.all}.values():
                stack.enter_context(folder.watched())
            yield

    @contextmanager
    def restored(self, job: Job, *, parse: bool = True, newest_only: bool = False) -> Iterator[list[Segment]]:
        """All of them, watched, with the pages that have moved on to later segments."""
        from nutchscrapy.steps.restore import restored

        with self.watched(), restored(job, self.all, parse=parse, newest_only=newest_only) as segments:
            yield segments

    def require_named(self, is_ready: Callable[[Segment], object], state: str, command: str) -> None:
        for segment in self.named:
            if not is_ready(segment):
                folder = segment.folder
                raise InputError(f"{folder} is not {state} yet: run `nutchscrapy {command} {folder}`")


def segment_at(call: Call, location: str) -> Segment:
    from nutchscrapy.store.segment import Segment, newest_segment

    folder = folder_for(call, location)
    if not Segment.exists(folder) and (newest := newest_segment(folder)):
        raise InputError(f"{location} is a folder of segments, not a segment such as {newest.folder}")
    segment = Segment.load(folder)
    if "id" not in segment.state:
        raise InputError(f"{location} has no fetch list: generate was stopped, so run it again")
    return segment


def tell_skipped(step: str, why: str, segments: Sequence[Segment]) -> None:
    if segments:
        names = [segment.name for segment in segments[-_MOST_LISTED:]]
        listed = ", ".join(["..."] * (len(segments) > _MOST_LISTED) + names)
        tell(f"{step}: skipped {counted(len(segments), 'segment')}, {why}: {listed}")
