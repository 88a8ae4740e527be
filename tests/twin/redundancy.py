"""How many independent things a scale's summaries say."""

import math

FIRST_BLOCKS, ALLOWANCE = 4, 1.5


class Redundancy:
    def __init__(self):
        self.lengths = [0.0, 0.0]  # Of every step between blocks, squared.
        self.imbalances = []  # Each with the number of blocks that it stands for.
        self.discount = 1.0

    def learn(self, length, importance):
        """`length` was measured with the discounted weights."""
        self.lengths.append(length / self.discount)
        one, other = self.lengths[-1], self.lengths[-3]
        if one and other:
            self.imbalances.append((abs(one - other) / (one + other), importance))

    def tune(self, weights):
        claimed = max(sum(weights) ** 2 / sum(weight**2 for weight in weights), 1) if any(weights) else 1
        seen = [(math.sqrt(2 / (math.pi * (claimed + 0.5))), FIRST_BLOCKS), *self.imbalances]
        imbalance = sum(value * times for value, times in seen) / sum(times for _, times in seen)
        independent = max(2 / (math.pi * imbalance**2) - 0.5, 1)
        self.discount = min(ALLOWANCE * independent / claimed, 1)
