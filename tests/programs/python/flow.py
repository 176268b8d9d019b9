"""Statements of each shape, calls into C and back, and threads. Usage: flow.py [MODE]"""

import json
import os
import sys
import threading

import extension
import helper

mode = sys.argv[1] if sys.argv[1:] else ""


class Solver:
    def step(self, n):
        """It has the name of a function of the C library's."""
        return n + 1  # @step


def pairs():
    for n in range(2):
        yield n  # @yield


def failing(depth):
    cause = {"depth": depth}
    return cause["gone"] if depth == 0 else failing(depth - 1)  # @failing


def doubled(n):
    return 2 * n  # @doubled


def worker(number):
    mine = number * 10  # @worker
    if mode == "thread":
        failing(0)
    return mine


def spin():
    turns = 0
    while os.listdir() and not os.path.exists("stop"):  # @while
        for _ in range(100000):  # @inner
            turns += 1  # @turn


def main():
    total = helper.scale(1)  # @first
    squares = [n * n for n in range(5)]  # @comprehension
    text = json.dumps(  # @library
        squares,
        indent=None,
    )
    total += extension.add(total, 4)  # @extension
    total += extension.apply(doubled, 5)  # @callback
    for n in pairs():  # @loop
        total += Solver().step(n)  # @body
    with open(os.devnull) as empty:  # @with
        empty.read()
    for n in range(2):
        try:
            try:
                failing(n - 1) if n else None  # @try
            finally:
                total = max(  # @finally
                    total, 0)
        except KeyError:  # @except
            total += 1
    threads = [threading.Thread(target=worker, args=[number]) for number in (1, 2)]
    for thread in threads:
        thread.start()
        thread.join()
    print("total", total, text)  # @print


if mode == "settrace":
    sys.settrace(None)
if mode == "own_trace":
    sys.settrace(lambda *event: None)
if mode == "spin":
    print("spinning", flush=True)
    spin()
    print("traced" if extension.is_traced() else "not traced", flush=True)
main()  # @main
if mode == "raise":
    # A thread outlives its join by a moment.
    while len(os.listdir("/proc/self/task")) > 1:
        pass
    failing(2)  # @raise
sys.exit(3 if mode == "exit" else 0)  # @exit
