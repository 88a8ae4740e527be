"""How much of a stream is kept, in memory or on the page."""

from typing import NamedTuple


class Room(NamedTuple):
    numbers: int
    """In its buckets. The page spends 11 bytes on each."""
    events: int
    stripes: int

    def part(self, share: float) -> "Room":
        """Never more than one stream's, nor too little to draw."""
        amounts = zip(self, _LEAST, WHOLE, strict=True)
        return Room(*(min(max(int(share * amount), least), most) for amount, least, most in amounts))


WHOLE = Room(numbers=280_000, events=2000, stripes=20_000)
_LEAST = Room(numbers=1000, events=20, stripes=200)
# A fleet's overview takes some of the page.
FLEET_PAGE = Room(numbers=200_000, events=2000, stripes=20_000)
_WHOLE_ROOMS_IN_MEMORY = 32


def in_memory(keys: int) -> Room:
    """Each key's. It falls by halves, so a growing fleet seldom has to cut down what it holds."""
    return WHOLE.part(_WHOLE_ROOMS_IN_MEMORY / 2 ** (keys - 1).bit_length())


def on_page(keys: int) -> list[Room]:
    """For keys in order of rank. The first get most, as they are the ones that will be opened."""
    weights = [1 / (rank + 5) for rank in range(keys)]
    return [WHOLE] if keys == 1 else [FLEET_PAGE.part(weight / sum(weights)) for weight in weights]
