import numpy as np
import PIL.Image
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes

from memobench.core.notes import MAX_NOTES, MAX_SIDE, MAX_TEXT, clean_notes, note_picture
from memobench.policies.transport.codec import pack, unpack


def clean(value):
    return clean_notes({"note": value})["note"]


def test_a_long_text_keeps_both_its_ends():
    text = clean("start" + "x" * 10**6 + "Answer: B")
    assert len(text) <= MAX_TEXT and text.startswith("start") and text.endswith("Answer: B")


def test_numbers_keep_their_values():
    assert [clean(value) for value in (3, 0.1, np.float32(0.5), True)] == [3, 0.1, 0.5, 1]
    assert clean([[0.1, 0.9]]).tolist() == [0.1, 0.9]


@pytest.mark.parametrize(
    "value, shape, dtype",
    [
        (np.ones((1, 1, 16, 16)), (16, 16), np.float32),
        (np.ones((1000, 500)), (MAX_SIDE, MAX_SIDE // 2), np.float32),
        (np.ones((3, 20, 30)), (20, 30, 3), np.uint8),
        (np.ones((512, 512, 4), np.uint8), (MAX_SIDE, MAX_SIDE, 3), np.uint8),
        (PIL.Image.new("P", (30, 20)), (20, 30, 3), np.uint8),
    ],
)
def test_pictures_are_converted_and_scaled_down(value, shape, dtype):
    assert (clean(value).shape, clean(value).dtype) == (shape, dtype)


def test_what_cannot_be_kept_says_why():
    class Unreadable:
        def __str__(self):
            raise RuntimeError("lost")

    assert "Left out: an array of shape (5000,)" in clean(np.zeros(5000))
    assert "Left out: this Unreadable" in clean(Unreadable())
    assert clean({"a": "b"}) == "{'a': 'b'}"
    notes = clean_notes(dict.fromkeys(range(100), 1))
    assert len(notes) == MAX_NOTES and notes["left out"].startswith("69 more")


def test_a_map_is_shown_from_its_least_to_its_greatest_value():
    assert note_picture(clean([[-1, 0], [np.nan, 3]]))[..., 0].tolist() == [[0, 64], [0, 255]]


VALUES = st.one_of(
    arrays(scalar_dtypes(), array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=5)),
    st.recursive(st.none() | st.integers() | st.floats() | st.text(st.characters()) | st.binary(), st.lists),
)


@given(st.dictionaries(st.text(st.characters(), max_size=80) | st.integers(), VALUES, max_size=3))
def test_any_note_survives_the_wire_and_a_second_cleaning(given_notes):
    notes = clean_notes(given_notes)
    np.testing.assert_equal(clean_notes(unpack(pack(notes))), notes)
