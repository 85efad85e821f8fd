"""The scan with bounds checks on, against the full parse: `fuzz_projection.py SECONDS [SEED]`."""

import ctypes
import itertools
import os
import random
import sys
import time

os.environ["NUMBA_BOUNDSCHECK"] = "1"

import numba
import numpy as np

from pipeline.extraction.projection.scan import layout, walk
from projecting import Comparison, damaged_html, random_spec

STATE = np.dtype(layout.Scan)
project = numba.njit(lambda scan, page, out: walk.project(scan, page, out))


def checked_scan(scan, page, length, out, room):
    def array(address, size):
        return np.frombuffer((ctypes.c_uint8 * size).from_address(address), np.uint8)

    state = array(scan, STATE.itemsize).view(STATE)[0]
    return project(state, np.frombuffer(bytearray(page), np.uint8), array(out, room))


def scrambled(chance, body):
    body = bytearray(body)
    for _ in range(chance.randint(1, 6)):
        at, start = chance.randint(0, len(body)), chance.randint(0, len(body))
        piece = chance.choice([body[start : start + 30], [chance.choice(b"<>/=\"' !-&\0\xff")]])
        body[at : at + chance.choice([0, 0, 1, 8])] = piece
    return bytes(body)


def fuzz(seconds, first_seed=0):
    reads, end = 0, None
    for seed in itertools.count(first_seed):
        chance = random.Random(seed)
        comparisons = [Comparison(random_spec(chance), checked_scan) for _ in range(12)]
        for number in range(60):
            body = damaged_html(chance).encode()
            body = scrambled(chance, body) if number % 3 == 0 else body
            body = b"<div><span>" * chance.randint(115, 130) + body if number == 1 else body
            for comparison in comparisons:
                reads += bool(comparison.project and comparison.check(body) != body)
        end = end or time.monotonic() + seconds  # The first round compiles.
        if time.monotonic() > end:
            break
    return reads


if __name__ == "__main__":
    print(f"{fuzz(*map(int, sys.argv[1:]))} shortened pages gave the values of the whole.")
