"""The sizes past which input is refused."""

MAX_CHANNELS = 256
MAX_COLUMNS = 16_384  # As many as a spreadsheet holds.
MAX_TAGS = 1024  # Without a choice among them. Some may hold text, so there can be more than channels.
MAX_LINE_BYTES = 4 << 20
MAX_WORKBOOK_BYTES = 512 << 20  # Unpacked. A sheet is the one input that is held in memory whole.
MAX_VALUE = 1e120  # Squares of larger values, summed over many rows, would overflow.
MAX_TIME = 1e60  # A time beyond this is no time. The squares of lengths are summed too.
MAX_GRID_CELLS = 100_000_000
MAX_REGIMES = 1024
MAX_LAGS = 32
MAX_INPUTS = 16
MAX_SEASONS = 4
MAX_SEASON_RATIO = 60  # Of the longest to the shortest. A year of weeks is within it.
MAX_TRACKER_BYTES = 4 << 30
MAX_FORECAST_STEPS = 10_000
MAX_FLEET_BYTES = 22 << 30
# No clock takes a step forward by itself that is over this long, and this many times its usual one.
FAR_LEAP_SECONDS, FAR_LEAP_STEPS = 30 * 86_400.0, 100.0
