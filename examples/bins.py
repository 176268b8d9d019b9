"""Each rank counts its share of 101 evenly spaced samples into ten bins. Without a debugger, the job hangs."""

import numpy as np
from mpi4py import MPI

BINS = 10


def count(samples: np.ndarray) -> np.ndarray:
    counts = np.zeros(BINS, dtype=np.int64)
    for sample in samples:
        index = int(sample * BINS)
        counts[index] += 1
    return counts


world = MPI.COMM_WORLD
share = np.array_split(np.linspace(0, 1, 101), world.size)[world.rank]
total = world.allreduce(count(share))
if world.rank == 0:
    print(total)
