"""Properties of the built-in search."""

from __future__ import annotations

from nutchscrapy.config.property import area, prop

# fmt: off
_LANGUAGES = (
    "english", "arabic", "danish", "dutch", "finnish", "french", "german", "greek", "hungarian", "italian",
    "norwegian", "portuguese", "romanian", "russian", "spanish", "swedish", "tamil", "turkish", "none",
)


@area
class SearchProperties:
    search_language: str = prop(
        "searcher.language", "english", "The language whose word endings search ignores.", choices=_LANGUAGES)
    search_analyser: str = prop(
        "searcher.analyser", "analysis-basic", "The plug-in that turns text into words for search.",
        choices=("analysis-basic",), takes_plugins=True)
    search_query_filters: tuple[str, ...] = prop(
        "searcher.query.filters", (), "Plug-ins that rewrite each query, in order.")
    search_summariser: str = prop(
        "searcher.summariser", "summary-basic", "The plug-in that makes snippets.",
        choices=("summary-basic",), takes_plugins=True)
    search_model: str = prop(
        "searcher.model", "", "An ONNX embedding model, on Hugging Face or in a folder, for meaning.")
    model_query_prefix: str = prop(
        "searcher.model.query.prefix", "", "What that model expects before a query, such as `query:`.")
    model_passage_prefix: str = prop(
        "searcher.model.passage.prefix", "", "What it expects before a section, such as `passage:`.")
    summary_length: int = prop(
        "searcher.summary.characters", 200, "The length of a snippet.", least=40, most=10_000)
    anchor_boost: float = prop(
        "query.anchor.boost", 0.5, "A word's weight in the title and anchors; in the text it is 1.",
        least=0, most=1000)
    title_boost: float = prop(
        "query.title.boost", 0.15, "A word's further weight in the title.", least=0, most=1000)
    url_boost: float = prop("query.url.boost", 0.15, "A word's weight in the URL.", least=0, most=1000)
    phrase_boost: float = prop(
        "query.phrase.boost", 0.5, "The weight of two words of the query side by side.", least=0, most=1000)
    name_boost: float = prop(
        "query.name.boost", 3.0, "The weight of a title or anchor that is the whole query.",
        least=0, most=1000)
