"""Usage: loops.py idle|work"""

import sys
import time


def idle():
    time.sleep(600)


def term(n):
    return n * n % 7


def work():
    start, total = time.perf_counter(), 0
    for n in range(5_000_000):
        total += term(n)
    print(f"total={total} seconds={time.perf_counter() - start}")


idle() if sys.argv[1] == "idle" else work()
