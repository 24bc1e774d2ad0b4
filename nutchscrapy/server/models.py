"""The bodies of requests and answers, with Nutch's names."""

from __future__ import annotations

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from nutchscrapy.server.configurations import DEFAULT

Text = Annotated[str, Field(pattern=r"^[^\x00]*$", max_length=20_000)]
Line = Annotated[str, Field(pattern=r"^[^\x00-\x1f]*$")]
Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f/]+$", max_length=100)]
Value = Text | bool | int | float


class Model(BaseModel):
    # With a limit on its length, text must also be valid Unicode.
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, str_max_length=20_000, allow_inf_nan=False
    )


class Problem(BaseModel):
    detail: str


class JobType(StrEnum):
    CRAWL = "CRAWL"
    INJECT = "INJECT"
    GENERATE = "GENERATE"
    FETCH = "FETCH"
    PARSE = "PARSE"
    UPDATEDB = "UPDATEDB"
    INVERTLINKS = "INVERTLINKS"
    DEDUP = "DEDUP"
    INDEX = "INDEX"
    READDB = "READDB"


class State(StrEnum):
    RUNNING = "RUNNING"
    STOPPING = "STOPPING"
    KILLING = "KILLING"
    FINISHED = "FINISHED"
    FAILED = "FAILED"
    KILLED = "KILLED"


class NewConfiguration(Model):
    config_id: Name
    force: bool = False
    params: dict[Line, Value] = {}


class Seed(Model):
    url: Line = Field(examples=["https://example.org/"])
    metadata: dict[Line, Line] = {}


class NewSeedList(Model):
    name: Name
    seed_urls: list[Seed] = Field(min_length=1)


class SeedList(NewSeedList):
    seed_file_path: str


class CrawlRequest(Model):
    crawl_id: Line | None = Field(None, description="May be left out where there is one crawl.")
    conf_id: Name = DEFAULT
    args: dict[Line, Value | list[Line]] = {}


class NewJob(CrawlRequest):
    type: JobType


class DbQuery(CrawlRequest):
    type: Annotated[
        Literal["stats", "dump", "topN", "url"],
        BeforeValidator(lambda given: str(given).lower().replace("topn", "topN")),
    ]


class JobInfo(NewJob):
    id: str
    state: State
    msg: str = Field(description="OK, or why it failed.")
    result: dict[str, str] | None = Field(description="At its end: `result` is the exit status.")
    log: list[str] = Field(description="The last lines that the command printed.")


class ServerStatus(Model):
    start_date: int
    configuration: list[str]
    crawls: list[str]
    jobs: list[JobInfo]
    running_jobs: list[JobInfo]


class Child(Model):
    child_url: str
    anchor_text: str


class FetchedPage(Model):
    url: str
    status: int
    num_of_outlinks: int
    children: list[Child]


class SearchHit(BaseModel):
    url: str
    title: str
    snippet: str = Field(description="Plain text.")
    highlights: list[tuple[int, int]] = Field(description="Where the snippet matches, in code points.")
    score: float
    site: str
    anchor: str = Field(description="The URL fragment of the snippet's section, or nothing.")
    headings: list[str] = Field(description="The headings above that section.")
    title_highlights: list[tuple[int, int]] = Field(description="Where the title matches.")


class SearchAnswer(BaseModel):
    query: str
    start: int
    total: int
    more: bool = Field(description="Whether another page of hits follows.")
    indexing: bool = Field(description="Whether the index is still catching up with the crawl.")
    message: str
    corrected: str = Field(description="The query that was run, if its spelling was corrected.")
    hits: list[SearchHit]
