"""Review states, and how a case in a promotion source stands to its twin in the target."""

import hashlib
import shlex
from collections.abc import Mapping

from evalkit.domain import jsontext
from evalkit.domain.names import check_choice

UNREVIEWED = "unreviewed"
REVIEW_REQUESTED = "review_requested"
CHANGES_REQUESTED = "changes_requested"
APPROVED = "approved"
STATES = (UNREVIEWED, REVIEW_REQUESTED, CHANGES_REQUESTED, APPROVED)

CARRIED_OVER = (REVIEW_REQUESTED, CHANGES_REQUESTED)
"""An edit in one of these states sends the new content straight back to the reviewer."""

SAME, AHEAD, NOT_IN_TARGET = "same", "ahead", "not_in_target"
NEWER_IN_SOURCE, REMOVED_IN_SOURCE = "newer_in_source", "removed_in_source"
NOT_IN_SOURCE = "not_in_source"
TWIN_LABELS = {
    SAME: "{}: same version",
    AHEAD: "ahead of {}",
    NOT_IN_TARGET: "not in {}",
    NEWER_IN_SOURCE: "newer in {}",
    REMOVED_IN_SOURCE: "removed in {}",
    NOT_IN_SOURCE: "not in {}",
}


def parse_state(text: str) -> str:
    """People also write `Approved` and `review-requested`."""
    return check_choice(text.lower().replace("-", "_").replace(" ", "_"), STATES, "review state")


def review_hash(content_hash: str, overlay_hashes: Mapping[str, str]) -> str:
    """Names all that a reviewer is shown and an approval promotes: a case and its overlays."""
    if not overlay_hashes:
        return content_hash
    shown = jsontext.dumps([content_hash, overlay_hashes], sort_keys=True)
    return hashlib.sha256(shown).hexdigest()


def stale_message(dataset: str, case_id: str) -> str:
    return (
        f'"{case_id}" or one of its overlays has changed since you saw it, so nothing was '
        f"recorded; look again with `evalkit review show {dataset} {shlex.quote(case_id)}`"
    )
