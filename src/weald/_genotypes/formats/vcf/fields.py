"""Routines for the fields of a sample's column. Each gives where it stopped, or -1 to decline."""

import numpy as np

from weald._genotypes.formats.vcf.vectors import byte
from weald._jit import device_function, inline

TEXT, INTEGER, FLOAT, UNSUPPORTED = range(4)
TAB, COLON, COMMA, DOT, _MINUS, _PLUS, _ZERO, _E = b"\t:,.-+0e"
_POWERS = np.array([float(10**power) for power in range(23)])  # all exact


@inline
def is_digit(code: int) -> bool:
    return (code >= _ZERO) & (code <= _ZERO + 9)


@inline
def _skip_digits(data: np.ndarray, at: int) -> int:
    while is_digit(byte(data, at)):
        at += 1
    return at


@device_function
def skip_field(data: np.ndarray, at: int, kind: int) -> int:
    """Pass what suits a field of this type. The field is good if a colon or a tab comes next."""
    if kind == TEXT:
        while byte(data, at) > TAB and byte(data, at) != COLON:
            at += 1
        return at
    while True:
        if byte(data, at) == DOT and not is_digit(byte(data, at + 1)):
            at += 1
        else:
            start = at
            if byte(data, at) == _MINUS and is_digit(byte(data, at + 1)):
                at += 1
            at = _skip_digits(data, at)
            if kind == FLOAT and byte(data, at) == DOT:
                at = _skip_digits(data, at + 1)
            if kind == FLOAT and byte(data, at) | 32 == _E and at > start:
                digits = at + 1 + (byte(data, at + 1) == _MINUS or byte(data, at + 1) == _PLUS)
                if is_digit(byte(data, digits)):
                    at = _skip_digits(data, digits)
        if byte(data, at) != COMMA:
            return at
        at += 1


@device_function
def skip_fields(data: np.ndarray, at: int, kinds: int, fields: int) -> int:
    """From the end of a sample's first field, find the tab that ends its last."""
    field = 1
    while byte(data, at) == COLON and field < fields:
        at = skip_field(data, at + 1, kinds >> 2 * field & 3)
        field += 1
    return at if byte(data, at) == TAB else -1


@inline
def read_dosage(data: np.ndarray, at: int) -> tuple[float, int]:
    """A dot, or a short decimal. One division of exact numbers rounds it just as htslib does."""
    if byte(data, at) == DOT and not is_digit(byte(data, at + 1)):
        return np.nan, at + 1
    value, digits, point = 0, 0, -1
    while is_digit(byte(data, at)) or (byte(data, at) == DOT and point < 0):
        if byte(data, at) == DOT:
            point = digits
        else:
            value = 10 * value + byte(data, at) - _ZERO
            digits += 1
        at += 1
    places = 0 if point < 0 else digits - point
    if byte(data, at) | 32 == _E and byte(data, at + 1) == _MINUS and is_digit(byte(data, at + 2)):
        at += 2
        exponent = 0
        while is_digit(byte(data, at)) and exponent < len(_POWERS):
            exponent = 10 * exponent + byte(data, at) - _ZERO
            at += 1
        places += exponent
    if digits == 0 or digits > 15 or places >= len(_POWERS):
        return np.nan, -1
    return value / _POWERS[places], at
