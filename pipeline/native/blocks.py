"""Sixteen bytes at a time: a vector type for Numba, and the searches that use it.

Every read of a page goes through `byte` or `load`, which give zeros past its end.
"""

import operator
from collections.abc import Callable
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from pipeline.native.compiling import Bytes, compiled, out_of_line

WIDTH = 16
PREFETCH_BYTES = 1024
_I8, _I16, _I64 = ir.IntType(8), ir.IntType(16), ir.IntType(64)
_VECTOR = ir.VectorType(_I8, WIDTH)


class _BlockType(types.Type):  # type: ignore[misc]
    pass


_BLOCK = _BlockType("Block")
register_model(_BlockType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))
Block = Annotated[Any, _BLOCK]


def _instruction(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a Numba function of one that takes LLVM's builder and one or two of its values."""

    def define(build: Callable[..., Any]) -> Any:
        typed = result(*parameters), lambda _, builder, __, values: build(builder, *values)
        return intrinsic((lambda _, a: typed) if len(parameters) == 1 else lambda _, a, b: typed)

    return define


def _all(value: int, kind: Any = _VECTOR) -> Any:
    return ir.Constant(kind, [value] * kind.count)


@_instruction(_BLOCK, types.intp)
def _load_from(builder: Any, address: Any) -> Any:
    return builder.load(builder.inttoptr(address, _VECTOR.as_pointer()), align=1)


@_instruction(_BLOCK, _BLOCK, types.int64)
def _shift_in(builder: Any, block: Any, value: Any) -> Any:
    index = ir.IntType(32)
    order = ir.Constant(ir.VectorType(index, WIDTH), [0, *range(WIDTH - 1)])
    moved = builder.shuffle_vector(block, block, order)
    return builder.insert_element(moved, builder.trunc(value, _I8), index(0))


@_instruction(_BLOCK, types.int64)
def repeat(builder: Any, value: Any) -> Any:
    """A block of one byte."""
    index = ir.IntType(32)
    one = builder.insert_element(_all(0), builder.trunc(value, _I8), index(0))
    return builder.shuffle_vector(one, one, _all(0, ir.VectorType(index, WIDTH)))


@_instruction(_BLOCK, _BLOCK, _BLOCK)
def equal(builder: Any, left: Any, right: Any) -> Any:
    """All bits set where the bytes are equal."""
    return builder.sext(builder.icmp_unsigned("==", left, right), _VECTOR)


@_instruction(_BLOCK, _BLOCK)
def nonzero(builder: Any, block: Any) -> Any:
    """All bits set where any is."""
    return builder.sext(builder.icmp_unsigned("!=", block, _all(0)), _VECTOR)


@_instruction(_BLOCK, _BLOCK)
def unprintable(builder: Any, block: Any) -> Any:
    """All bits set at spaces, control characters and bytes outside ASCII."""
    return builder.sext(builder.icmp_signed("<=", block, _all(32)), _VECTOR)


@_instruction(_BLOCK, _BLOCK)
def lower(builder: Any, block: Any) -> Any:
    """ASCII letters in lower case."""
    is_upper = builder.icmp_unsigned("<", builder.sub(block, _all(ord("A"))), _all(26))
    return builder.select(is_upper, builder.or_(block, _all(32)), block)


def _nibbles(builder: Any, marks: Any) -> Any:
    """Narrowing each byte to four bits is one instruction on ARM, which has no "move mask"."""
    pairs = builder.bitcast(marks, ir.VectorType(_I16, WIDTH // 2))
    nibbles = builder.trunc(builder.lshr(pairs, _all(4, pairs.type)), ir.VectorType(_I8, 8))
    return builder.bitcast(nibbles, _I64)


@_instruction(types.int64, _BLOCK)
def first(builder: Any, marks: Any) -> Any:
    """The index of the first byte that a comparison marked, or `WIDTH`."""
    return builder.lshr(builder.cttz(_nibbles(builder, marks), ir.IntType(1)(0)), _I64(2))


@_instruction(types.int64, _BLOCK)
def _last(builder: Any, marks: Any) -> Any:
    """The index of the last byte that a comparison marked, or -1."""
    zeros = builder.ctlz(_nibbles(builder, marks), ir.IntType(1)(0))
    return builder.sub(_I64(WIDTH - 1), builder.lshr(zeros, _I64(2)))


@_instruction(_BLOCK, _BLOCK, _BLOCK)
def look_up(builder: Any, table: Any, block: Any) -> Any:
    """The table's entry for each byte's low four bits. LLVM makes one instruction of this."""
    found, indices = _all(0), builder.and_(block, _all(WIDTH - 1))
    for place in map(_I64, range(WIDTH)):
        index = builder.zext(builder.extract_element(indices, place), _I64)
        found = builder.insert_element(found, builder.extract_element(table, index), place)
    return found


@_instruction(types.uint64, _BLOCK)
def leading_bytes(builder: Any, block: Any) -> Any:
    """The first eight bytes, the first of them lowest."""
    return builder.extract_element(builder.bitcast(block, ir.VectorType(_I64, 2)), _I64(0))


@_instruction(types.none, types.intp)
def _prefetch(builder: Any, address: Any) -> Any:
    pointer, flag = builder.inttoptr(address, _I8.as_pointer()), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer.type, flag, flag, flag])
    function = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
    builder.call(function, [pointer, flag(0), flag(3), flag(1)])
    return pointer


def _define(symbol: Any, build: Callable[..., Any]) -> None:
    apply = _instruction(_BLOCK, _BLOCK, _BLOCK)(build)
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _BLOCK else None)


_define(operator.or_, ir.IRBuilder.or_)
_define(operator.and_, ir.IRBuilder.and_)


@compiled
def byte(data: Bytes, at: int) -> int:
    return np.int64(data[np.uintp(at)]) if np.uintp(at) < np.uintp(len(data)) else 0  # type: ignore[return-value]


@compiled
def prefetch(data: Bytes, at: int) -> None:
    """Have a byte on its way to the cache. Any position is harmless."""
    _prefetch(np.intp(data.ctypes.data) + at)


@compiled
def load_inside(data: Bytes, at: int) -> Block:
    data[np.uintp(at)], data[np.uintp(at + WIDTH - 1)]  # For a build that checks bounds.
    return _load_from(np.intp(data.ctypes.data) + at)


@out_of_line
def _load_at_end(data: Bytes, at: int) -> Block:
    block = repeat(0)
    for index in range(len(data) - 1, at - 1, -1):
        block = _shift_in(block, byte(data, index))
    return block


@compiled
def load(data: Bytes, at: int) -> Block:
    return load_inside(data, at) if at <= len(data) - WIDTH else _load_at_end(data, at)


@compiled
def find(page: Bytes, at: int, one: int, other: int) -> int:
    """Where either byte is next, or the page's length."""
    while at < len(page):
        block = load(page, at)
        index = first(equal(block, repeat(one)) | equal(block, repeat(other)))
        if index < WIDTH:
            return at + index  # type: ignore[no-any-return]
        at += WIDTH
    return len(page)


@compiled
def find_last(page: Bytes, start: int, end: int, value: int) -> int:
    """Where the byte is last before `end`, or `start - 1`."""
    while end - WIDTH >= start:
        end -= WIDTH
        index = _last(equal(load(page, end), repeat(value)))
        if index >= 0:
            return end + index  # type: ignore[no-any-return]
    for at in range(end - 1, start - 1, -1):
        if byte(page, at) == value:
            return at
    return start - 1


Pattern = tuple[int, int, int]
"""An offset, the byte to find there, and those bits of it that may differ."""
Patterns = tuple[Pattern, Pattern, Pattern]


@compiled
def _fits(block: Block, pattern: Pattern) -> Block:
    _, value, loose_bits = pattern
    return equal(block | repeat(loose_bits), repeat(value | loose_bits))


@compiled
def _all_fit(page: Bytes, at: int, patterns: Patterns) -> Block:
    one, two, three = patterns
    marks = _fits(load_inside(page, at + one[0]), one)
    marks = marks & _fits(load_inside(page, at + two[0]), two)
    return marks & _fits(load_inside(page, at + three[0]), three)


@compiled
def find_all(page: Bytes, at: int, patterns: Patterns) -> int:
    """The next place where all patterns fit, or the page's length. It is for long searches.

    Their offsets rise. A repeated one costs nothing.
    """
    one, two, three = patterns
    last = len(page) - three[0] - 4 * WIDTH
    while at <= last:
        prefetch(page, at + PREFETCH_BYTES)
        a = _all_fit(page, at, patterns)
        b = _all_fit(page, at + WIDTH, patterns)
        c = _all_fit(page, at + 2 * WIDTH, patterns)
        d = _all_fit(page, at + 3 * WIDTH, patterns)
        if first(a | b | c | d) < WIDTH:
            # `first` gives WIDTH for none, so each term counts only if those before found none.
            index = first(c) + first(c) // WIDTH * first(d)
            index = first(b) + first(b) // WIDTH * index
            return at + first(a) + first(a) // WIDTH * index  # type: ignore[no-any-return]
        at += 4 * WIDTH
    while at < len(page):
        marks = _fits(load(page, at + one[0]), one) & _fits(load(page, at + two[0]), two)
        index = first(marks & _fits(load(page, at + three[0]), three))
        if index < WIDTH:
            return min(at + index, len(page))
        at += WIDTH
    return len(page)


@compiled
def find_pair(page: Bytes, at: int, one: Pattern, other: Pattern) -> int:
    return find_all(page, at, (one, one, other))


@compiled
def same_letters(left: Bytes, at: int, right: Bytes, right_at: int, length: int) -> bool:
    """Whether two stretches are equal but for the case of ASCII letters."""
    done = 0
    while done < length:
        same = equal(lower(load(left, at + done)), lower(load(right, right_at + done)))
        if first(equal(same, repeat(0))) < min(length - done, WIDTH):
            return False
        done += WIDTH
    return True


def constant(text: str) -> Bytes:
    """Text for compiled code to use."""
    return np.frombuffer(text.encode(), np.uint8)
