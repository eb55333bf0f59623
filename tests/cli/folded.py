# SPDX-License-Identifier: GPL-2.0-only
"""Reads folded stacks, the plainest export, which the others are compared with."""

from collections import Counter


class Folded:
    def __init__(self, text):
        self.stacks = Counter()
        for line in text.split("\n")[:-1]:
            stack, count = line.rsplit(" ", 1)
            self.stacks[tuple(stack.split(";"))] += int(count)
        self.total = sum(self.stacks.values())

    def under(self, *names):
        """The weight of the stacks that hold any of the names."""
        return sum(count for stack, count in self.stacks.items() if set(names) & set(stack))

    def functions(self):
        """Each function's own and total weight."""
        own, total = Counter(), Counter()
        for (_, *frames), count in self.stacks.items():
            own[frames[-1]] += count
            total.update(dict.fromkeys(frames, count))
        return {name: (own[name], total[name]) for name in total}
