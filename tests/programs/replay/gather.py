"""Rank 0 lists the others' messages in the order in which they come, with what differs in each run of Python."""

import random
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
if world.rank > 0:
    for _ in range(10):
        time.sleep(random.random() / 500)
        world.ssend({"from": world.rank}, dest=0)
else:
    order = []
    for n in range(10 * (world.size - 1)):
        order.append(world.recv(source=MPI.ANY_SOURCE)["from"])  # @take
    print(order, list({"a", "b", "c", "d"}), random.random(), time.time(), MPI.Wtime())  # @report
