"""With an argument, prints each expression and what Python makes of it. hpd must agree at the marked line."""

import array
import collections
import dataclasses
import sys

import numpy as np

EXPRESSIONS = """
count; -count; big; -big; huge; ratio; whole; 1e300 * ratio; flag; nothing; wave; wave.imag
name; accent; wide; emoji; name[1:-1]; name[::-1]; wide[0]; name + '!'; len(accent); 'ce' in name; raw; raw[1]
levels; levels[-1]; levels[1:]; len(levels); levels + [4]; 2 in levels; 5 not in levels; sum(levels); max(levels)
pair; (count,); (); pair[1][0]; pair == (1, ('a', None)); levels != [1, 2]; one; span; span[2]; len(span)
settings; settings['levels'][2]; settings[7]; settings[(1, 2)]; 'gone' in settings; len(many); many[4000]; many[-1]
cell.size; cell.kind; cell.inner.size; late.extra; packed.a; packed.b; point.y; record.label; Cell.kind; text.note
shared; argument; rest; options; LIMIT; np.pi
count / 4; count // -4; -count % 4; ratio % -2; ratio // 2; 2 ** 70; 2 ** -1; -2 ** 2; 1_000 + 0x10; ~count; 1 << 65
flag & True; flag + 1; 1 < count < 7; 1 < count <= 7; count == 7.0; not levels; nothing or name; count and 0
name if count > 9 else nothing; nothing is None; cell is not None; cell.inner is cell; abs(-count); int(ratio); min(3, 1.5)
grid[1, 2]; grid[1][2]; grid[-1, -1]; grid.shape; grid[1:, ::2].shape; grid.T[2, 1]; grid.size; grid.ndim; len(grid)
grid.sum(); grid[:, 1].max(); np.abs(grid - 5).min(); (grid > 4).any(); ((grid > 4) & (grid < 7)).sum(); grid.mean()
steps[2]; (steps / 2)[1]; steps[::-1][0]; fortran[1, 2]; (small == 0.1).all(); gaps.max(); np.isnan(gaps).sum()
octets[1] - octets[0]; ~octets[0]; (octets + octets)[0]; (octets - steps[:2])[1]; (octets > -1).all(); levels[steps[1]]
((steps - 2) % 3)[0]; ((steps - 3) // 2)[0]; steps[3] // -2; 2 ** 53 + 1 == 2.0 ** 53; 2 ** 53 + 1 > 2.0 ** 53; odd; cell._Cell__own
scalar; scalar + 1; truth; zero_d + 0; numbers[1]; len(numbers)
"""
LIMIT = 12
Point = collections.namedtuple("Point", "x y")


class Cell:
    kind = "wet"

    def __init__(self, size, inner=None):
        self.size = size
        self.inner = inner
        self.__own = 0

    @property
    def area(self):
        return self.size**2


class Packed:
    __slots__ = ("a", "b", "unset")


class Odd(int):
    def __add__(self, other):
        return 0


class Lookup(dict):
    def __getitem__(self, key):
        return 0


@dataclasses.dataclass
class Record:
    label: str


def outer(shared):
    def look(argument, *rest, **options):
        count, big, huge, ratio, whole, flag, nothing, wave = 7, 2**100, 10**50, 2.5, 3.0, True, None, 1 - 2j
        name, accent, wide, emoji, raw = "ocean", "café", "волна", "a🌊", b"a\x00\xff"
        levels, pair, one, span = [1, 2, 3], (1, ("a", None)), {5}, range(2, 20, 3)
        settings = {"gone": 0, "levels": levels, 7: 0.5, (1, 2): {}}
        del settings["gone"]
        many = {key: -key for key in range(-1, 70000)}
        cell, late, packed, point, record, text = Cell(2, Cell(3)), Cell(1), Packed(), Point(1, 2), Record("r"), Cell(0)
        vars(late)["extra"], packed.a, packed.b = 9, 1, [2]
        text.note = "n"
        grid, steps = np.arange(12.0).reshape(3, 4), np.arange(5, dtype=np.int16)
        fortran, small, gaps = np.asfortranarray(grid), np.full(3, 0.1, np.float32), np.array([1, np.nan])
        scalar, truth, zero_d, numbers = np.int32(4), np.True_, np.array(1.5), array.array("d", [1, 2.5])
        circle, lookup, words = [1], Lookup(a=1), np.array(["a"])
        octets, odd, queue = np.array([200, 100], np.uint8), Odd(3), collections.OrderedDict(a=1, b=2)
        queue.move_to_end("a")
        circle.append(circle)
        scope = dict(globals(), **locals())
        for expression in EXPRESSIONS.strip().replace("\n", "; ").split("; ") if sys.argv[1:] else []:
            value = eval(expression, scope)
            print(expression, repr(value.item() if isinstance(value, np.generic) else value), sep="\t")
        later = lambda: (argument, shared)  # @look
        return later

    return look


outer([8])("first", 2, 3, key=4)
