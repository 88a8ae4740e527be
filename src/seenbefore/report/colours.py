"""The colours of the page and of `Run.plot`."""

from collections import Counter

# Paul Tol's "muted" scheme, made to stay distinct under each kind of colour blindness.
PALETTE = ("#88CCEE", "#CC6677", "#DDCC77", "#117733", "#332288", "#44AA99", "#AA4499", "#999933", "#882255")
OTHER = "#BBBBBB"
FILLS = (*PALETTE, OTHER)
BAND = "#4477AA"
LINE = "#33414F"
ALARM = "#D55E00"


def assign(rows: Counter[int]) -> dict[int, str]:
    """Colours for the regimes with most rows. The rest are `OTHER`, as a shared colour would mislead."""
    return dict(zip(sorted(id for id, _ in rows.most_common(len(PALETTE))), PALETTE, strict=False))
