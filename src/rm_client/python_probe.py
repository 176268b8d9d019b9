"""Prints the interpreter's path, and then the files that mpi4py loads. It does not start MPI.

The arguments are the modules that the program imports. If those cannot lead to mpi4py, it is not loaded.
"""

import importlib.util
import sys


def may_use_mpi(name: str) -> bool:
    spec = importlib.util.find_spec(name)
    places = [spec.origin or "", *(spec.submodule_search_locations or [])] if spec else ["-packages"]
    return name == "mpi4py" or name != "numpy" and any("-packages" in place for place in places)


print(sys.executable, flush=True)
if any(may_use_mpi(name) for name in sys.argv[1:]):
    importlib.import_module("mpi4py").rc.initialize = False
    importlib.import_module("mpi4py.MPI")
    with open("/proc/self/maps", "rb") as maps:
        sys.stdout.buffer.writelines(sorted({line[line.index(b"/") :] for line in maps if b"/" in line}))
