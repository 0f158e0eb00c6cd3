import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from counterfoil.awaits.tokens import BadToken, Tokens

TOKENS = Tokens(["k" * 32])


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.text(min_size=1, max_size=40), st.integers(0, 200), st.integers(0, 3), st.text(max_size=3)
)
def test_a_token_reads_back_and_no_edit_of_it_does(await_id, at, cut, put):
    token = TOKENS.issue(await_id, 1e9)
    assert TOKENS.read(token) == (await_id, 1e9)
    edited = token[:at] + put + token[at + cut :]
    assume(edited != token)
    with pytest.raises(BadToken):
        TOKENS.read(edited)
