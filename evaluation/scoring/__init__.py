"""Word, phoneme and sentence scores, with spelling correction that the researcher can review.

The names below are loaded on first use, because a web worker imports `online` and must not import pandas.
"""

from typing import TYPE_CHECKING

import lazy_loader

if TYPE_CHECKING:
    from babblelab.evaluation.scoring.run import ScoringOptions, score, score_with_review

__all__ = ["ScoringOptions", "score", "score_with_review"]
__getattr__ = lazy_loader.attach(__name__, submod_attrs={"run": __all__})[0]
