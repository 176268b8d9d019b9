"""One variable of each kind that opens in an editor."""

import os

import numpy as np


class Mesh:
    def __init__(self):
        self.name = "fine"
        self.sizes = {"x": 4, (1, 2): [5, 6]}


def work(rank):
    mesh = Mesh()
    field = np.arange(6.0).reshape(2, 3)
    squares = [n * n for n in range(3000)]
    parity = rank % 2
    print(mesh.name, field.sum(), len(squares), parity)  # @ready


work(int(os.environ["PMI_RANK"]))
