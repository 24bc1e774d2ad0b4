from nutchscrapy.store import schemas
from nutchscrapy.store.files import Folder
from nutchscrapy.store.journal import Journal


def test_a_journal_cut_or_changed_anywhere_gives_only_whole_batches(tmp_path):
    journal = Journal(Folder(tmp_path), 1)
    blank = [None] * (len(schemas.HOSTDB) - 1)
    written = [("hosts", schemas.batch_of([(f"http://{n}", *blank)], schemas.HOSTDB)) for n in range(2)]
    for part, batch in written:
        journal.append(part, batch)
    journal.close()
    [path] = tmp_path.iterdir()
    data = path.read_bytes()
    # The schema comes first, and then the two batches.
    size = 16 + written[0][1].serialize().size
    first = len(data) - 2 * size
    headers = [start + at for start in (0, first, first + size) for at in range(13)]
    for at in [*headers, *range(16, first, 97), *range(first + 16, first + size, 29), len(data) - 1]:
        for torn in (data[:at], data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]):
            path.write_bytes(torn)
            assert list(journal.replay()) == written[: max(at - first, 0) // size]
    path.write_bytes(data + bytes(4096))
    assert list(Journal.all_in(journal.folder)[0].replay()) == written
