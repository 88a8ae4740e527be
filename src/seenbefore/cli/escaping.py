"""Users' text made safe for a terminal. It is apart from `terminal`, which is slow to import."""


def printable(text: object) -> str:
    """Text with its control characters spelled out, so that a terminal shows them and obeys none."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))
