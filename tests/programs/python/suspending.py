"""Coroutines, a generator, a comprehension of several lines, and a callback in a thread that C has started."""

import asyncio
import ctypes


async def fetch(n):
    await asyncio.sleep(0.01)  # @sleep
    n += 1  # @awake
    await asyncio.sleep(0.01)
    return await asyncio.sleep(0.01, n)


async def gather():
    first = await fetch(1)  # @gather
    return first  # @gathered


def numbers():
    yield 1  # @yield


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def callback(argument):
    unset: int  # @annotation
    return argument  # @callback


asyncio.run(gather())
next(numbers())  # @next
squares = [
    n * n  # @square
    for n in range(5)
]
libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
for number in (1, 2):
    libc.pthread_create(ctypes.byref(thread), None, callback, ctypes.c_void_p(number))
    libc.pthread_join(thread, None)
