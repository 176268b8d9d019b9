"""Hangs on two ranks or more with mpi4py. The argument says how: fence, receive or poll. With fine it ends."""

import sys

from mpi4py import MPI

how = sys.argv[1]
world = MPI.COMM_WORLD
rank = world.Get_rank()

window = MPI.Win.Allocate(4, comm=world)
window.Fence()
if rank != 1 or how != "fence":
    window.Fence()  # @fences
world.Barrier()  # @stray
window.Free()

if rank == 0:
    world.send("order", dest=1, tag=7)
    world.send("order", dest=1, tag=17)
elif rank == 1:
    world.recv(source=0, tag=8 if how == "receive" else 7)  # @receives
    request = world.irecv(source=0, tag=18 if how == "poll" else 17)
    while not request.test()[0]:  # @polls
        pass
world.Barrier()  # @waits
if rank == 0:
    print("done")
