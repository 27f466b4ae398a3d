import pytest
from hypothesis import given
from hypothesis import strategies as st

from eventlens.dialogue.roles import clean_conversations, find_excerpts, mask_contacts, select_roles
from eventlens.dialogue.settings import RoleSettings
from eventlens.documents import Conversation, Turn


def make_turns(*lines):
    return [Turn(role=line[0], text=line[2:]) for line in lines]


def has_event(texts):
    return ["sank" in text for text in texts]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Call +1 (555) 010-9999.", "Call [phone]."),
        ("电话是13800000000，谢谢", "电话是[phone]，谢谢"),
        ("Write to josé.o'neil+x@mail.example.org.", "Write to [email]."),
        ("邮箱是12345678@example.com谢谢", "邮箱是[email]谢谢"),
        ("I took 250 mg in 2019, @home.", "I took 250 mg in 2019, @home."),
    ],
)
def test_contacts_are_masked(text, masked):
    assert mask_contacts(text) == masked


@given(st.text(), st.from_regex(r"[0-9]{7,15}", fullmatch=True), st.text())
def test_long_digit_runs_are_always_masked(before, number, after):
    assert number not in mask_contacts(before + number + after)


def test_canned_turns_are_dropped_before_merging():
    conversations = [
        Conversation(
            turns=make_turns(f"u:Order {n}.", f"s:Please call 555010{n}.", "u:Cold.", "s:Oh.")
        )
        for n in range(3)
    ]
    cleaned, metrics = clean_conversations(conversations, canned_repeats=3)
    assert cleaned[0] == make_turns("u:Order 0. Cold.", "s:Oh.")
    assert metrics == {"total": 12, "masked": 3, "canned": 3}


def test_excerpt_is_an_event_turn_and_five_replies():
    turns = make_turns("a:hi", "b:it sank", "a:1", "b:2", "a:3", "b:4", "a:sank?", "b:it sank")
    groups, _ = find_excerpts([turns], has_event, RoleSettings(max_per_conversation=None))
    assert groups == [[turns[1:7], turns[6:]]]


def test_filtering_stops_at_max_excerpts():
    conversations = [make_turns("a:it sank", "b:it sank?", f"a:{n}") for n in range(100)]
    groups, metrics = find_excerpts(conversations, has_event, RoleSettings(max_excerpts=5))
    assert [len(group) for group in groups] == [1] * 5
    assert metrics == {"found": 32, "kept": 5, "conversations_left_unread": 84}


def test_roles_are_selected_by_frequency_and_ordered_by_first_reply():
    excerpts = [make_turns("p:1", "d:2", "p:3"), make_turns("p:1", "d:2"), make_turns("p:1", "g:2")]
    assert select_roles(excerpts, 2) == ["d", "p"]
