"""Parsers of vector files. Each reads complete rows from `position` until `out` is full.

It writes the start and end of each word to `bounds`, and returns the position after the last row
and the number of rows.
"""

import numpy as np
from numpy import ndarray

from ..utils.jit import as_unsigned, inline_kernel, kernel

_NEWLINE, _SPACE, _TAB, _RETURN = b"\n \t\r"
_MINUS, _PLUS, _POINT, _ZERO, _E = b"-+.0e"
_MAX_EXPONENT = 300
_POWERS = 10.0 ** np.arange(-_MAX_EXPONENT, _MAX_EXPONENT + 1)
_MAX_FLOAT = float(np.finfo(np.float32).max) * (1 + 2**-25)


@inline_kernel
def _is_separator(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB) | (byte == _RETURN)


@inline_kernel
def _parse_digit(data: ndarray, position: int) -> int:
    """Return the value of a digit, or at least 10 for any other byte."""
    return np.int64(data[as_unsigned(position)]) ^ _ZERO  # type: ignore[return-value]


@inline_kernel
def _parse_numbers(data: ndarray, position: int, row: ndarray) -> int:
    """Fill `row` from the rest of a line. Return the position of its newline, or -1 on error."""
    for j in range(row.size):
        while _is_separator(data[as_unsigned(position)]):
            position += 1
        byte = data[as_unsigned(position)]
        sign = 1.0 - 2.0 * (byte == _MINUS)
        position += (byte == _MINUS) | (byte == _PLUS)
        start, digits, exponent = position, 0, 0
        while _parse_digit(data, position) < 10:
            if digits < 10**17:
                digits = 10 * digits + _parse_digit(data, position)
            else:
                exponent += 1
            position += 1
        if data[as_unsigned(position)] == _POINT:
            start, position = start + 1, position + 1
            while _parse_digit(data, position) < 10:
                if digits < 10**17:
                    digits, exponent = 10 * digits + _parse_digit(data, position), exponent - 1
                position += 1
        if position == start:
            return -1
        if data[as_unsigned(position)] | 0x20 == _E:
            byte = data[as_unsigned(position + 1)]
            position += 1 + ((byte == _MINUS) | (byte == _PLUS))
            start, power = position, 0
            while _parse_digit(data, position) < 10:
                power, position = (
                    min(10 * power + _parse_digit(data, position), 10**9),
                    position + 1,
                )
            if position == start:
                return -1
            exponent += -power if byte == _MINUS else power
        exponent = max(-_MAX_EXPONENT, min(exponent, _MAX_EXPONENT))
        value = digits * _POWERS[as_unsigned(exponent + _MAX_EXPONENT)]
        byte = data[as_unsigned(position)]
        if value >= _MAX_FLOAT or not (_is_separator(byte) | (byte == _NEWLINE)):
            return -1
        row[j] = sign * value
    while _is_separator(data[as_unsigned(position)]):
        position += 1
    return position if data[as_unsigned(position)] == _NEWLINE else -1


@inline_kernel
def _find_word_end(data: ndarray, start: int, n_numbers: int) -> int:
    """Return the end of the line at `start`, excluding its last `n_numbers` fields."""
    end = start
    while data[as_unsigned(end)] != _NEWLINE:
        end += 1
    for field in range(n_numbers + 1):
        while end > start and _is_separator(data[as_unsigned(end - 1)]):
            end -= 1
        while field < n_numbers and end > start and not _is_separator(data[as_unsigned(end - 1)]):
            end -= 1
    return end


@inline_kernel
def _ends_with_decimal(data: ndarray, start: int, end: int) -> bool:
    """Return whether the last of several fields is a number with a decimal point."""
    n_points = n_digits = 0
    for position in range(end - 1, start, -1):
        byte = data[as_unsigned(position)]
        if _is_separator(byte):
            return n_points == 1 and n_digits > 0
        if _parse_digit(data, position) < 10:
            n_digits += 1
        elif byte == _POINT:
            n_points += 1
        elif byte != _MINUS and byte != _PLUS and byte | 0x20 != _E:
            break
    return False


@kernel
def parse_text(data: ndarray, position: int, out: ndarray, bounds: ndarray) -> tuple:
    """Also return the line count, and whether the next row is invalid. `data` ends in a newline."""
    n_rows = n_lines = 0
    while position < data.size and n_rows < out.shape[0]:
        start = position
        while _is_separator(data[as_unsigned(start)]):
            start += 1
        if data[as_unsigned(start)] == _NEWLINE:
            position, n_lines = start + 1, n_lines + 1
            continue
        end = start
        while not (_is_separator(data[as_unsigned(end)]) | (data[as_unsigned(end)] == _NEWLINE)):
            end += 1
        last = -1
        for attempt in range(2):
            if attempt:  # the word contains whitespace
                end = _find_word_end(data, position, out.shape[1])
                if end == position:
                    if not _is_separator(data[as_unsigned(position)]):
                        break
                    start, end = position, position + 1
            last = _parse_numbers(data, end, out[n_rows])
            if last >= 0:
                break
        for i in range(start, end - 1):
            if data[as_unsigned(i)] == _RETURN:  # mixed line endings
                last = -1
        if last < 0 or _ends_with_decimal(data, start, end):  # which is an extra coordinate
            return position, n_rows, n_lines, True
        bounds[0, n_rows], bounds[1, n_rows] = start, end
        position, n_rows, n_lines = last + 1, n_rows + 1, n_lines + 1
    return position, n_rows, n_lines, False


@kernel
def parse_binary(data: ndarray, position: int, out: ndarray, bounds: ndarray) -> tuple:
    """`out` is a uint8 view of the matrix."""
    n_rows, width = 0, out.shape[1]
    while n_rows < out.shape[0]:
        start = position
        while start < data.size and data[as_unsigned(start)] == _NEWLINE:
            start += 1
        end = start
        while end < data.size and data[as_unsigned(end)] != _SPACE:
            end += 1
        if end + 1 + width > data.size:
            break
        row, first = out[n_rows], as_unsigned(end + 1)
        for j in range(width):
            row[j] = data[first + as_unsigned(j)]
        bounds[0, n_rows], bounds[1, n_rows] = start, end
        position, n_rows = end + 1 + width, n_rows + 1
    return position, n_rows


@kernel
def copy_words(data: ndarray, starts: ndarray, ends: ndarray, out: ndarray) -> None:
    """Copy the words to `out`, each followed by a newline."""
    size = 0
    for i in range(starts.size):
        for position in range(starts[i], ends[i]):
            out[as_unsigned(size)] = data[as_unsigned(position)]
            size += 1
        out[as_unsigned(size)] = _NEWLINE
        size += 1
