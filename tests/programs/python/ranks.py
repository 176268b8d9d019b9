"""Usage: ranks.py CASE, on 3 ranks."""

import ctypes
import sys

import numpy as np
from mpi4py import MPI

world = MPI.COMM_WORLD
case = sys.argv[1]


def exchange(field, step):
    rank, pair = world.rank, world.Split(world.rank // 2)  # @split
    settings = {"name": "ocean", "levels": [1, 2, 3]}
    if case == "raise" and rank == 1:
        settings["depth"] += 1  # @raise
    if case == "hang" and rank == 0:
        world.send("early", dest=2, tag=8)  # @stray
    if case == "hang" and rank == 2:
        print("waiting", flush=True)
        world.recv(source=0, tag=9)  # @hang
    if case == "requests" and rank == 2:
        request = world.Irecv(field, source=1, tag=5)  # @request
        request.Wait()  # @wait
    if case == "mismatch" and rank == 0:
        world.Send(field, dest=1)  # @send
    if case == "mismatch" and rank == 1:
        world.Recv(np.empty(field.size, np.int64), source=0)  # @receive
    if case == "exit" and rank == 1:
        sys.exit(3)  # @exit
    if case == "error" and rank == 1:
        world.Send(field, dest=7)  # @error
    if case == "overrun" and rank == 1:
        block = np.zeros(1000)  # @allocate
        ctypes.memset(block.ctypes.data, 0, block.nbytes + 8)  # @overrun
    total = world.allreduce(step)  # @reduce
    pair.Free()
    return total


grid = np.full((4, 5), float(world.rank))
grid[3, 1] = np.nan if world.rank == 2 else grid[3, 1]
for number in range(3):
    exchange(grid, number)  # @call
print("finished")
