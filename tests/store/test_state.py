import re
from pathlib import Path

import nutchscrapy
from nutchscrapy.store.state import State


def test_every_key_that_is_read_is_declared():
    # mypy checks `state[key]` and what is written, but lets `state.get(key)` name any key.
    source = "".join(path.read_text() for path in Path(nutchscrapy.__file__).parent.rglob("*.py"))
    read = {
        *re.findall(r'\.state\.get\("(\w+)"', source),
        *re.findall(r'"(\w+)" (?:not )?in \w+\.state\b', source),
    }
    assert len(read) > 30
    assert read - State.__annotations__.keys() == set()
