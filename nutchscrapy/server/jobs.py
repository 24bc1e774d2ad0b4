"""Jobs: `nutchscrapy` commands, each in a process of its own."""

from __future__ import annotations

import os
import secrets
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from time import monotonic

from nutchscrapy.exits import NOTHING_DUE
from nutchscrapy.server.errors import Conflict, NotFound
from nutchscrapy.server.models import JobInfo, JobType, NewJob, State

TOKEN_VARIABLE = "NUTCHSCRAPY_TOKEN"

_MOST_RUNNING = 8
_MOST_REMEMBERED = 200
_LOG_LINES = 100
_LONGEST_LINE = 2000
_SECONDS_TO_STOP = 15.0


class RunningJob:
    def __init__(self, request: NewJob, arguments: Sequence[str], ending: Callable[[], None]) -> None:
        self.request, self._ending = request, ending
        self.id = f"{request.crawl_id}-{request.conf_id}-{request.type}-{secrets.token_hex(4)}"
        self.state = State.RUNNING
        self._asked_to_stop: float | None = None
        self._log: deque[str] = deque(maxlen=_LOG_LINES)
        self._changing = threading.Lock()
        self._ended = threading.Event()
        inherited = {name: value for name, value in os.environ.items() if name != TOKEN_VARIABLE}
        self._process = subprocess.Popen(
            # It imports from where the server does, and so not from the folder that requests write to.
            [sys.executable, "-P", "-m", "nutchscrapy", *arguments],
            env=inherited | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONUNBUFFERED": "1"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        )
        threading.Thread(target=self._follow, daemon=True).start()

    @property
    def is_running(self) -> bool:
        return self.state in (State.RUNNING, State.STOPPING, State.KILLING)

    @property
    def is_slow_to_stop(self) -> bool:
        return self._asked_to_stop is not None and monotonic() > self._asked_to_stop + _SECONDS_TO_STOP

    def info(self) -> JobInfo:
        with self._changing:
            log, state = list(self._log), self.state
            result = None if self.is_running else {"result": str(self._process.returncode)}
        message = _cause(log) if state is State.FAILED else "OK"
        return JobInfo(**dict(self.request), id=self.id, state=state, msg=message, result=result, log=log)

    def stop(self) -> bool:
        """As Ctrl-C does: what is done is kept, and the same job goes on from there."""
        with self._changing:
            if self.state is not State.RUNNING:
                return False
            self.state, self._asked_to_stop = State.STOPPING, monotonic()
            # Scrapy takes both alike, but while Python is starting only SIGTERM ends it without a traceback.
            runs_scrapy = self.request.type in (JobType.CRAWL, JobType.FETCH)
            self._process.send_signal(signal.SIGTERM if runs_scrapy else signal.SIGINT)
        return True

    def abort(self) -> bool:
        with self._changing:
            if not self.is_running:
                return False
            self.state = State.KILLING
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        return True

    def wait(self, seconds: float | None = None) -> bool:
        return self._ended.wait(seconds)

    def _follow(self) -> None:
        with self._process as process:
            assert process.stdout
            while line := process.stdout.readline(_LONGEST_LINE):
                with self._changing:
                    self._log.append(line.rstrip().removeprefix("INFO: "))
        self._ending()
        fine = (0, NOTHING_DUE) if self.request.type is JobType.GENERATE else (0,)
        with self._changing:
            if self.state is State.RUNNING:
                self.state = State.FINISHED if process.returncode in fine else State.FAILED
            else:
                self.state = State.KILLED
        self._ended.set()


def _cause(log: Sequence[str]) -> str:
    """A crawl prints its summary after the error."""
    errors = [line for line in log if line.startswith("ERROR: ")]
    return errors[-1] if errors else f"ERROR: {log[-1] if log else 'it printed nothing'}"


class Jobs:
    def __init__(self) -> None:
        self._jobs: dict[str, RunningJob] = {}
        self._starting = threading.Lock()
        self._is_closed = False

    def all(self, crawl_id: str | None = None) -> list[RunningJob]:
        """Oldest first."""
        return [job for job in list(self._jobs.values()) if crawl_id in (None, job.request.crawl_id)]

    def running(self, crawl_id: str | None = None) -> list[RunningJob]:
        return [job for job in self.all(crawl_id) if job.is_running]

    def named(self, job_id: str) -> RunningJob:
        if (job := self._jobs.get(job_id)) is None:
            raise NotFound(f"there is no job {job_id!r}")
        return job

    def start(self, request: NewJob, arguments: Sequence[str], ending: Callable[[], None]) -> RunningJob:
        with self._starting:
            if self._is_closed:
                raise Conflict("the server is stopping")
            if len(self.running()) >= _MOST_RUNNING:
                raise Conflict(f"{_MOST_RUNNING} jobs are running already: wait for one to end")
            for other in self.running(request.crawl_id):
                if JobType.READDB not in (request.type, other.request.type):
                    raise Conflict(f"the job {other.id} is still at work on this crawl")
            for old in [job for job in self.all() if not job.is_running][:-_MOST_REMEMBERED]:
                del self._jobs[old.id]
            job = RunningJob(request, arguments, ending)
            self._jobs[job.id] = job
        return job

    def close(self) -> None:
        """Stop every job, and kill those that take too long over it."""
        with self._starting:
            self._is_closed = True
        running, deadline = self.running(), monotonic() + _SECONDS_TO_STOP
        try:
            for job in running:
                job.stop()
            for job in running:
                job.wait(max(deadline - monotonic(), 0))
        finally:
            for job in running:
                job.abort()
