"""Prints the URLs that each library reads from the exports in a folder. It runs in their environment."""

import json
import sys
from pathlib import Path

import datasets
import polars
from datatrove.pipeline import readers

root, found = Path(sys.argv[1]), {}
for out in root.iterdir():
    layout, key = out.name.partition("-")[0], out.name
    reader = getattr(readers, f"{layout.title()}Reader")(str(out))
    found[f"datatrove {key}"] = [document.metadata["url"] for document in reader.run()]
    if layout != "warc":
        loaded = datasets.load_dataset(str(out), split="train", cache_dir=sys.argv[2])
        read = polars.read_parquet if layout == "parquet" else polars.read_ndjson
        found[f"datasets {key}"] = list(loaded["url"])
        found[f"polars {key}"] = list(read(out / f"*.{layout}")["url"])
print(json.dumps(found))
