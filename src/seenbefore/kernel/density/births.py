"""How one lane of `gaussians` begins: from the stream's scales, or as a copy of another."""

from seenbefore._utils.compiler import inlined, outlined
from seenbefore.kernel.channels import typical_noise
from seenbefore.kernel.density.gaussians import DIAGONAL, regression
from seenbefore.kernel.simd import factor
from seenbefore.kernel.simd.lanes import lanes, store
from seenbefore.kernel.simd.memory import Record, view
from seenbefore.kernel.simd.spans import part

# The prior holds each lag's slope at zero with the weight of this many rows.
_RIDGE_ROWS = 4.0


@inlined
def restart_oldest_lag(gaussians: Record, index: int, variance: float) -> None:
    """It is about to mean something else, and starts as a twin of the latest lag that adds nothing."""
    oldest = gaussians.order - 1
    if oldest > 0:
        lags, slopes = regression(gaussians, index)
        store(lags[oldest].mean, lanes(lags[0].mean))
        store(lags[oldest].pivot, _RIDGE_ROWS * variance)
        for lag in range(oldest):
            store(slopes[factor.row_start(oldest) + lag].value, 1.0 if lag == 0 else 0.0)
        store(slopes[factor.row_start(oldest + 1) + oldest].value, 0.0)


@inlined
def start_level(gaussians: Record, lane: int, index: int, mean: float, variance: float) -> None:
    """Give one channel of one lane a mean, and lags that explain nothing yet."""
    gaussians.is_settled = False
    view(gaussians.noise)[index].mean[lane] = mean
    lags, slopes = regression(gaussians, index)
    for lag in range(len(lags)):
        lags[lag].mean[lane] = lags[lag].value[lane] = mean
        lags[lag].pivot[lane] = _RIDGE_ROWS * variance
    for slope in range(len(slopes)):
        slopes[slope].value[lane] = 0.0


@inlined
def start_noise(gaussians: Record, lane: int, index: int, variance: float) -> None:
    """Give one channel of one lane a variance, and no correlation with earlier channels."""
    noise = view(gaussians.noise)[index]
    noise.scatter[lane] = noise.pivot[lane] = variance * gaussians.degrees[lane]
    if gaussians.form != DIAGONAL:
        slopes = part(view(gaussians.noise_slopes), factor.row_start(index), index)
        for slope in range(index):
            slopes[slope].value[lane] = 0.0


@outlined
def start_channel(gaussians: Record, lane: int, index: int, channel: Record) -> None:
    noise = typical_noise(channel)
    start_level(
        gaussians, lane, index, channel.value if channel.value == channel.value else channel.latest, noise
    )
    if not gaussians.known:
        start_noise(gaussians, lane, index, noise)


@outlined
def start_lane(gaussians: Record, lane: int, row: Record, degrees: float) -> None:
    """Begin a posterior at the current row, with the stream's typical noise as its prior."""
    channels = view(row.channels)
    gaussians.count[lane] = 1.0
    if not gaussians.known:
        gaussians.degrees[lane] = degrees
    for index in range(len(channels)):
        start_channel(gaussians, lane, index, channels[index])


@outlined
def copy_lane(source: Record, source_lane: int, target: Record, lane: int) -> None:
    target.count[lane], target.degrees[lane] = source.count[source_lane], source.degrees[source_lane]
    target.is_settled = False
    old, new = view(source.noise), view(target.noise)
    for index in range(len(old)):
        new[index].mean[lane] = old[index].mean[source_lane]
        new[index].scatter[lane] = old[index].scatter[source_lane]
        new[index].pivot[lane] = old[index].pivot[source_lane]
    old_lags, new_lags = view(source.lags), view(target.lags)
    for index in range(len(old_lags)):
        new_lags[index].mean[lane] = old_lags[index].mean[source_lane]
        new_lags[index].value[lane] = old_lags[index].value[source_lane]
        new_lags[index].pivot[lane] = old_lags[index].pivot[source_lane]
    factor.copy_slopes(view(source.noise_slopes), source_lane, view(target.noise_slopes), lane)
    factor.copy_slopes(view(source.lag_slopes), source_lane, view(target.lag_slopes), lane)
