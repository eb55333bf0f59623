# SPDX-License-Identifier: GPL-2.0-only
"""Reads as much of a pprof profile as it takes to check its stacks."""

import gzip
import io
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

# The fields of a Profile, and of its parts.
SAMPLE, LOCATION, FUNCTION, STRING = 2, 4, 5, 6
ID = 1
SAMPLE_LOCATIONS, SAMPLE_VALUES, SAMPLE_LABEL = 1, 2, 3
LABEL_KEY, LABEL_TEXT = 1, 2
LOCATION_LINE, LINE_FUNCTION, FUNCTION_NAME = 4, 1, 2
HAS_LENGTH = 2


def numbers(stream: io.BytesIO) -> Iterator[int]:
    value = shift = 0
    while byte := stream.read(1):
        value |= (byte[0] & 0x7f) << shift
        shift += 7
        if byte[0] < 0x80:
            yield value
            value = shift = 0


def fields(message: bytes) -> dict[int, list[Any]]:
    found = defaultdict(list)
    stream = io.BytesIO(message)
    for tag in (each := numbers(stream)):
        value = next(each)
        found[tag >> 3].append(stream.read(value) if tag & 7 == HAS_LENGTH else value)
    return found


def unpacked(values: list[Any]) -> list[int]:
    return [number for value in values
            for number in (numbers(io.BytesIO(value)) if isinstance(value, bytes) else [value])]


def samples(compressed: bytes) -> Iterator[tuple[str, int, list[str]]]:
    """For each, the thread's name, the count, and the names of the frames that have one."""
    profile = fields(gzip.decompress(compressed))
    strings = [string.decode(errors="replace") for string in profile[STRING]]
    functions = {function[ID][0]: strings[sum(function[FUNCTION_NAME])]
                 for function in map(fields, profile[FUNCTION])}
    locations = {location[ID][0]: [functions[fields(line)[LINE_FUNCTION][0]]
                                   for line in location[LOCATION_LINE]]
                 for location in map(fields, profile[LOCATION])}
    for sample in map(fields, profile[SAMPLE]):
        labels = {strings[sum(label[LABEL_KEY])]: strings[sum(label[LABEL_TEXT])]
                  for label in map(fields, sample[SAMPLE_LABEL])}
        yield (labels["comm"], unpacked(sample[SAMPLE_VALUES])[0],
               [name for each in unpacked(sample[SAMPLE_LOCATIONS]) for name in locations[each]])
