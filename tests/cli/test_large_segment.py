import pytest

from tests.cli.running import nutch
from tests.steps.bench import A, Bench
from tests.webserver import Reply


@pytest.mark.ci
def test_readseg_dumps_more_bodies_than_its_query_may_hold(tmp_path):
    web = {f"{A}{number:03}": Reply(body=f"<!--{'x' * 1_000_000}--><p>{number}") for number in range(150)}
    bench = Bench(tmp_path / "crawl", web)
    bench.inject(*web)
    segment = bench.round()
    bench.job.close()
    nutch("readseg", "-dump", segment.path, tmp_path / "out", "-D", "step.memory.mb=128")
    with (tmp_path / "out" / "dump").open() as dump:
        assert [line.rstrip() for line in dump if line.startswith("<!--")] == [
            each.body for each in web.values()
        ]
