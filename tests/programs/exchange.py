"""Passes objects round a ring with mpi4py. With an argument, rank 1 expects the wrong tag."""

import sys

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.Get_rank(), world.Get_size()
request = world.isend({"from": rank}, dest=(rank + 1) % size, tag=5)
got = world.recv(source=(rank - 1) % size, tag=6 if len(sys.argv) > 1 and rank == 1 else 5)
request.wait()
total = world.allreduce(got["from"])
if rank == 0:
    print("total", total)
