"""The weights before any training. They are set by hand, and training starts from them.

Agreement is worth the rarity of what is shared, less the log of how often matches agree in that way.
"""

import math
from collections.abc import Sequence

import numpy as np

from stream_er.compiled import Array
from stream_er.matching.findings import (
    CDE,
    COVERAGE,
    DIFFERENT,
    FEATURES,
    OTHER_CODE,
    PARTLY,
    RARITY,
    SHARED_CODE,
    SIMILARITY,
)
from stream_er.matching.lexicon import FIRST_SLOT, UNSEEN, WHOLE_RECORD
from stream_er.settings import Kind

# fmt: off
_BY_KIND: dict[Kind, tuple[float, ...]] = {
    #            equal roman 1edit close varnt short moved partly looka diffr  rarity simil cover   cde  code other
    "name":     (-0.3, -0.3, -0.8, -1.2, -1.0, -1.0, -1.5,  -2.5, -3.5, -2.5,    1.0,  0.5,  0.0, -1.5,  1.0, -2.0),
    "text":     (-2.0, -2.0, -2.2, -2.3, -2.3, -2.3, -1.5,  -2.0, -2.5, -2.5,    0.6,  4.0,  0.5, -1.0,  2.0, -4.0),
    "code":     (-0.2, -0.2, -1.8, -2.0, -1.5, -1.5, -1.0,  -2.0, -2.0, -2.0,    1.0,  0.0,  0.0,  0.0,  0.0,  0.0),
    "phone":    ( 0.5,  0.5,  0.0, -1.0, -1.5, -1.5,  0.0,  -1.5, -1.5, -1.5,    1.0,  0.0,  0.0,  0.0,  0.0,  0.0),
    "date":     (-0.2, -0.2, -2.0, -2.5, -1.5,  1.5, -1.0,  -1.0, -3.0, -3.5,    1.0,  0.0,  0.0,  0.0,  0.0,  0.0),
    "number":   ( 0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  0.0,  -1.0, -1.5, -1.5,    0.5,  1.5,  0.0,  0.0,  0.0,  0.0),
    "email":    ( 1.0,  1.0,  1.0,  0.0, -1.0, -1.0,  0.0,  -2.0, -2.0, -2.0,    1.0,  0.5,  0.0,  0.0,  0.0,  0.0),
    "category": (-0.1, -0.1, -0.5, -0.8, -0.5, -0.5, -1.0,  -1.5, -2.0, -2.0,    0.9,  0.0,  0.0,  0.0,  0.0,  0.0),
}
# fmt: on


def prior_weights(attributes: Sequence[tuple[Kind, float, bool, bool, bool]], records: int) -> Array:
    """For attributes given as (kind, share of its evidence that no other repeats, decisive, strict, coded)."""
    weights = np.zeros((FIRST_SLOT + len(attributes), FEATURES))
    weights[WHOLE_RECORD, [RARITY, SIMILARITY, COVERAGE, SHARED_CODE]] = 0.6, 3.0, 2.0, 1.5
    weights[WHOLE_RECORD, PARTLY] = -math.log(max(records, 500)) - 3
    weights[UNSEEN] = _BY_KIND["name"]
    for slot, (kind, own_share, decisive, strict, coded) in enumerate(attributes, FIRST_SLOT):
        weights[slot] = own_share * np.array(_BY_KIND[kind])
        if decisive:
            weights[slot, [CDE, DIFFERENT]] -= 4
        if strict:
            weights[slot, DIFFERENT] -= 15
        if coded:
            weights[slot, [SHARED_CODE, OTHER_CODE]] += 3, -25
    return weights
