"""Score a collection that is split into files on a Dask cluster, and compare it with one process.

It needs `pip install "dask[distributed]"`. For a cluster of many machines, pass its address to `Client`.
"""

import tempfile
from pathlib import Path

from distributed import Client, LocalCluster

import qlsets


def main():
    session = qlsets.Session()
    session.eval("Money = <money, wage, debt, price>; Fear = <fear, afraid, anxious, panic>")
    # A compiled query has a small pickle: each worker opens the model from its file.
    query = session.compile("score(path, Money, Money & Fear, why=3)")

    collection_path = Path(__file__).parent / "data" / "study-letters.csv"
    header, *rows = collection_path.read_text("utf-8").splitlines(keepends=True)
    with tempfile.TemporaryDirectory() as directory:
        paths = []
        for start in range(0, len(rows), 12):
            paths.append(Path(directory, f"part-{start}.csv"))
            paths[-1].write_text("".join([header, *rows[start : start + 12]]), "utf-8")

        with (
            LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
            ) as cluster,
            Client(cluster) as client,
        ):
            partition_tables = client.gather([client.submit(query, path=str(path)) for path in paths])

    # A document's degree never depends on the other documents, so the tables are only concatenated.
    table = qlsets.Table.concat(partition_tables)
    assert list(table) == list(query(path=str(collection_path)))
    print(f"{len(table)} documents in {len(partition_tables)} parts: the same table as from one process")


if __name__ == "__main__":
    main()
