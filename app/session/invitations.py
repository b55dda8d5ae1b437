"""Restricting a study to invited people: personal links, and the list of allowed ids.

A personal link carries a signature of the study and the id, so nothing is stored for it.
"""

import hmac
import re
from collections.abc import Iterable
from urllib.parse import urlencode

from babblelab.app.home import Home
from babblelab.app.studies.study import Study
from babblelab.stimuli.errors import InputError

RECRUITER_ID_PATTERN = re.compile(r"[A-Za-z0-9][\w.@:+-]{0,127}", re.ASCII)
# Template syntax, the names of id fields, and the strings that programs print for a missing value.
PLACEHOLDER_PATTERN = re.compile(
    r".*[{}].*|[%$<\[].*|x{3,}|undefined|null|none|nan|placeholder|survey[_-]?code|(your|insert)?[_-]?"
    r"(participant|p?id|(participant|subject|worker|user|prolific|sona)[_-]?(p?id|code|number))([_-]?here)?",
    re.IGNORECASE,
)
SIGNATURE_PARAMETER = "invitation"
SIGNATURE_LENGTH = 24  # hexadecimal digits
MAX_LINK_COUNT = 10_000


def build_personal_links(home: Home, study: Study, recruiter_ids: Iterable[str], url: str) -> dict[str, str]:
    """Return each id's personal link to `study` on the server at `url`. An id always has the same link.

    Raises:
        InputError: The study does not use personal links, or an id is invalid, repeated or not allowed.
    """
    if not study.settings.recruiter.personal_links:
        raise InputError(
            f"Study {study.name!r} does not use personal links. "
            'Set kind = "generic" and personal_links = true under [recruiter].'
        )
    links: dict[str, str] = {}
    folded_ids = set()
    for recruiter_id in recruiter_ids:
        if not RECRUITER_ID_PATTERN.fullmatch(recruiter_id) or is_placeholder(study, recruiter_id):
            raise InputError(
                f"{recruiter_id[:130]!r} cannot be a participant id. An id has up to 128 letters, digits "
                "and . _ @ : + -, and is not a placeholder such as PARTICIPANT."
            )
        if recruiter_id.casefold() in folded_ids:
            raise InputError(f"The id {recruiter_id!r} is given twice. Ids are not case-sensitive.")
        if not is_allowed_id(study, recruiter_id):
            raise InputError(f"The id {recruiter_id!r} is not in `recruiter.allowed_ids`.")
        if len(links) == MAX_LINK_COUNT:
            raise InputError(f"At most {MAX_LINK_COUNT:,} links can be created at a time.")
        folded_ids.add(recruiter_id.casefold())
        query = {
            study.settings.recruiter.query_parameter: recruiter_id,
            SIGNATURE_PARAMETER: _sign_id(home, study, recruiter_id),
        }
        links[recruiter_id] = f"{url.rstrip('/')}/s/{study.name}?{urlencode(query)}"
    if not links:
        raise InputError("Give at least one participant id.")
    return links


def is_placeholder(study: Study, recruiter_id: str) -> bool:
    """Return whether `recruiter_id` is text that a recruiting site should have replaced."""
    is_parameter_name = recruiter_id.casefold() == study.settings.recruiter.query_parameter.casefold()
    return is_parameter_name or bool(PLACEHOLDER_PATTERN.fullmatch(recruiter_id))


def is_valid_signature(home: Home, study: Study, recruiter_id: str, signature: str) -> bool:
    """Return whether `signature` comes from the personal link of `recruiter_id`."""
    return hmac.compare_digest(signature.lower().encode(), _sign_id(home, study, recruiter_id).encode())


def is_allowed_id(study: Study, recruiter_id: str) -> bool:
    """Return whether `recruiter.allowed_ids` is empty or has `recruiter_id`, in any letter case."""
    allowed_ids = study.settings.recruiter.allowed_ids
    return not allowed_ids or recruiter_id.casefold() in map(str.casefold, allowed_ids)


def _sign_id(home: Home, study: Study, recruiter_id: str) -> str:
    return home.sign_text("personal link", f"{study.id} {recruiter_id.casefold()}")[:SIGNATURE_LENGTH]
