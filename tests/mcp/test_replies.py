from hypothesis import given
from hypothesis import strategies as st

from evalkit.domain import jsontext
from evalkit.gateway.mcp import replies

TEXTS = st.builds(str.__mul__, st.sampled_from(["a", "語", '"\x1b', "a\n"]), st.integers(0, 30_000))
VALUES = st.recursive(
    TEXTS | st.integers(),
    lambda inner: (
        st.builds(lambda item, n: [item] * n, inner, st.integers(0, 12))
        | st.dictionaries(TEXTS, inner, max_size=3)
    ),
    max_leaves=4,
)
DOCUMENTS = st.fixed_dictionaries({"id": st.integers(), "value": VALUES})


def fits(reply):
    return len(jsontext.dumps(reply)) <= replies.MAX_BYTES


@given(DOCUMENTS)
def test_a_reply_fits_and_says_so_if_anything_is_gone(document):
    reply = replies.whole(document)
    assert fits(reply) and reply["id"] == document["id"]
    assert bool(reply["cut"]) == (reply["value"] != document["value"])


@given(st.lists(DOCUMENTS, max_size=5), DOCUMENTS)
def test_pages_fit_and_hold_every_entry_once(entries, head):
    seen, offset = [], 0
    while offset is not None:
        page = replies.page_of_all("entries", entries, offset, 3, head)
        assert fits(page) and (page["entries"] or not entries)
        seen += [entry["id"] for entry in page["entries"]]
        offset = page["next_offset"]
    assert seen == [entry["id"] for entry in entries]


@given(st.lists(TEXTS, max_size=4).map("".join))
def test_pages_of_a_text_fit_and_join_up(text):
    seen, offset = "", 0
    while offset is not None:
        page = replies.text_page("text", text[offset:], offset, {})
        assert fits(page) and bool(page["cut"]) == (page["next_offset"] is not None)
        seen, offset = seen + page["text"], page["next_offset"]
    assert seen == text
