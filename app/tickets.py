"""Signed, expiring links ("tickets") for creating the first account, previewing and rehearsing a study.

The purpose of a link is the salt of its signature, so a link is valid for only one purpose.
"""

from itsdangerous import BadData, URLSafeTimedSerializer

from babblelab.app.home import Home

MAX_AGE_S_BY_PURPOSE = {"welcome": 3600, "preview": 7 * 86_400, "rehearsal": 86_400}


def ticket_path(home: Home, purpose: str, study_name: str = "") -> str:
    """Create a signed link. This requires read access to the signing key.

    Args:
        home: The data directory whose key signs the link.
        purpose: "welcome" (create the first account; valid for an hour), "preview" (a week) or
            "rehearsal" (a day).
        study_name: The study that a preview or rehearsal link gives access to.

    Returns:
        The path and query string, to be appended to the server's URL.
    """
    token = URLSafeTimedSerializer(home.key, salt=purpose).dumps(study_name)
    return f"/admin/welcome?key={token}" if purpose == "welcome" else f"/{purpose}/{study_name}?key={token}"


def is_valid_ticket(home: Home, purpose: str, token: str, study_name: str = "") -> bool:
    """Return whether `token`, a link's `key` parameter, is valid for this purpose and study."""
    serializer = URLSafeTimedSerializer(home.key, salt=purpose)
    try:
        return serializer.loads(token, MAX_AGE_S_BY_PURPOSE[purpose]) == study_name
    except BadData:
        return False
