"""Sets of a feature's values as closed spans, exact in that feature's precision."""

from collections.abc import Iterable
from math import ceil, floor, inf, isinf, nextafter
from struct import Struct

from resonant.spaces.features import Feature
from resonant.spaces.formula import Span as Span
from resonant.spaces.formula import Spans as Spans

LARGEST_SINGLE = 3.4028234663852886e38
_SINGLE, _BITS = Struct("f"), Struct("i")


def nearest(feature: Feature, value: float) -> float:
    """What a written number means to this feature: 0.1 is the single-precision 0.1 where readings are."""
    if feature.kind != "float32":
        return value
    return value * inf if abs(value) > LARGEST_SINGLE else _SINGLE.unpack(_SINGLE.pack(value))[0]


def above(feature: Feature, value: float) -> float:
    """The least value of this feature's kind that is greater than the given one. Infinities stay as they are."""
    if isinf(value):
        return value
    if feature.kind != "float32":
        return max(nextafter(value, inf), -inf if feature.is_real else float(floor(value) + 1))
    if (single := nearest(feature, value) + 0.0) > value or isinf(single):
        return single
    return _SINGLE.unpack(_BITS.pack(_BITS.unpack(_SINGLE.pack(single))[0] + (1 if single >= 0 else -1)))[0] + 0.0


def below(feature: Feature, value: float) -> float:
    return 0.0 - above(feature, -value)


def tidy(feature: Feature, spans: Iterable[Span]) -> Spans:
    """The same values as sorted spans that are apart and end on values that the feature can take."""
    merged: list[Span] = []
    for low, high in sorted(spans):
        if feature.kind == "float32":
            low = low if nearest(feature, low) == low else above(feature, low)
            high = high if nearest(feature, high) == high else below(feature, high)
        elif not feature.is_real:
            if feature.kind == "category":
                low, high = max(low, feature.low), min(high, feature.high)
            low, high = low if isinf(low) else float(ceil(low)), high if isinf(high) else float(floor(high))
        if low > high or low == inf or high == -inf:
            continue
        if merged and low <= above(feature, merged[-1][1]):
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        else:
            merged.append((low, high))
    return tuple(merged)


def complement(feature: Feature, spans: Spans) -> Spans:
    lows = [-inf, *(above(feature, high) for _, high in spans)]
    highs = [*(below(feature, low) for low, _ in spans), inf]
    return tidy(feature, zip(lows, highs, strict=True))


def intersection(feature: Feature, all_spans: Iterable[Spans]) -> Spans:
    return complement(feature, tidy(feature, (gap for spans in all_spans for gap in complement(feature, spans))))


def contains(spans: Spans, value: float) -> bool:
    return any(low <= value <= high for low, high in spans)
