"""The roles of signals and the post-screening limits of MUSHRA, which hosting and analysis share.

They follow ITU-R BS.1534-3. A signal without a role is a system under test.
"""

import re

REFERENCE, LOW_ANCHOR, MID_ANCHOR = ROLES = ("reference", "low_anchor", "mid_anchor")
ROLE_LABELS = {REFERENCE: "hidden reference", LOW_ANCHOR: "low anchor", MID_ANCHOR: "mid anchor"}
BAND_LABELS = ("Bad", "Poor", "Fair", "Good", "Excellent")
MAX_RATING = 100

SCREENING_RATING = 90  # the lowest acceptable rating of the reference, and the highest of the mid anchor
MAX_FAILED_PERCENT = 15  # of a listener's items
MAX_ITEM_FAILED_PERCENT = 25  # of an item's listeners; above it, the mid-anchor rule skips the item

_FILTER = "(?:anchor|lpf?|lowpass)+"
# Each matches a name in lower case without separators, in which 3.5 becomes 35.
_ROLE_PATTERNS = {
    REFERENCE: re.compile(r"(?:hidden)?ref(?:erence)?(?:hidden)?"),
    LOW_ANCHOR: re.compile(
        rf"(?:hidden)?(?:(?:low(?:er|range)?)?anchor(?:low)?|{_FILTER}(?:35(?:00)?k?|3k5)(?:hz)?|35k(?:hz)?{_FILTER})"
    ),
    MID_ANCHOR: re.compile(
        rf"(?:hidden)?(?:mid(?:dle|range)?anchor|anchormid|{_FILTER}(?:70?k?|7000)(?:hz)?|7k(?:hz)?{_FILTER})"
    ),
}


def infer_role(condition: str) -> str:
    """Return the role that a name such as "hidden_ref", "anchor35" or "LP7" denotes, or "" for none."""
    name = re.sub(r"[\W_]+", "", condition.rpartition("/")[2].lower())
    return next((role for role, pattern in _ROLE_PATTERNS.items() if pattern.fullmatch(name)), "")
