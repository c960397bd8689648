"""Scores scikit-learn's 1,797 handwritten digits with the example's package, on a Dask cluster.

    mlpack build examples/digits/digits.onnx
    python examples/dask/score.py digits.mlpk

A module pickles with its package inside, so the workers need mlpack_aot, but no shared folder. Three quarters
of these images trained the model, so the share that it gets right is no measure of its accuracy.
"""

import argparse
import contextlib
from pathlib import Path

import dask.array
import mlpack_aot
import numpy as np
import numpy.typing as npt
from distributed import Client, LocalCluster, get_task_stream

Rows = npt.NDArray[np.float32]
CHUNK_ROWS = 128


def score_chunk(images: Rows, module: mlpack_aot.Module) -> Rows:
    """The package takes one image a call. One built with `--dim batch=1..128` would take the whole chunk."""
    predict = module["predict"]
    return np.concatenate([predict(image[np.newaxis]) for image in images])


def score(client: Client, module: mlpack_aot.Module, images: Rows) -> Rows:
    # Each worker gets the package once and loads it once, however many chunks it scores.
    [shared] = client.scatter([module], broadcast=True)
    chunks = dask.array.from_array(images, chunks=(CHUNK_ROWS, -1))
    classes = module["predict"].outputs[0].max_shape[1]
    scores = chunks.map_blocks(
        score_chunk, shared, chunks=(chunks.chunks[0], classes), meta=np.empty((0, 0), np.float32)
    )
    return np.asarray(scores.compute())


def local_cluster(workers: int) -> LocalCluster:
    """Processes that only this machine can reach."""
    return LocalCluster(n_workers=workers, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)


def main() -> None:
    from sklearn.datasets import load_digits  # here, since each local worker imports this file

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("package", type=Path)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="a cluster to use in place of a local one")
    parser.add_argument("--workers", type=int, default=2, help="of the local cluster (default: 2)")
    parser.add_argument("-o", "--output", type=Path, help="a .npy file for the scores")
    arguments = parser.parse_args()

    module = mlpack_aot.load(arguments.package)
    images, labels = load_digits(return_X_y=True)
    with contextlib.ExitStack() as stack:
        cluster = arguments.scheduler or stack.enter_context(local_cluster(arguments.workers))
        client = stack.enter_context(Client(cluster))
        with get_task_stream(client) as stream:
            scores = score(client, module, images.astype(np.float32))
    workers = {task["worker"] for task in stream.data if "score_chunk" in str(task["key"])}

    if arguments.output:
        np.save(arguments.output, scores)
    right = int((scores.argmax(axis=1) == labels).sum())
    print(f"{len(workers)} workers scored {len(scores)} images, and {right} match their labels")


if __name__ == "__main__":
    main()
