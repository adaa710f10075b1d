import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memobench.core.policy_spec import load_policy, policy_identity, scheme_of, stored_name
from memobench.errors import UsageError
from memobench.policies.clients import CLIENTS


@pytest.mark.parametrize(
    "spec",
    [
        "robomme://a:1,[::1]:2?profile=libero",
        "robomme://a:1, robomme://[::1]:2?profile=libero",
        " RoboMME://A:1/?Profile=LIBERO,robomme://[::1]:2?profile=libero&tls=false ",
    ],
)
def test_a_list_of_servers_in_any_spelling(spec):
    assert servers(spec) == ["robomme://a:1?profile=libero", "robomme://[::1]:2?profile=libero"]


def servers(spec):
    return scheme_of(spec).servers(spec)


def is_stateful(spec):
    return scheme_of(spec).is_stateful(spec)


def test_default_ports():
    specs = ["openpi://h", "oft://h", "memoryvla://h", "chat://h/api/v1?tls"]
    expected = ["openpi://h:8000", "oft://h:8777", "memoryvla://h:2345", "chat://h:443/api/v1?tls=true"]
    assert [servers(spec)[0] for spec in specs] == expected


def test_identity_follows_the_options_and_not_the_connection():
    assert policy_identity("openpi://a:1") == policy_identity("openpi://b:2,c:3?tls=true&key_env=K&history=0")
    unlike = [
        "openpi://a",
        "oft://a",
        "openpi://a?profile=libero",
        "chat://a?model=x",
        "chat://a?model=X",
        "py:a:B",
    ]
    assert len({policy_identity(spec) for spec in unlike}) == len(unlike)


def test_which_servers_hold_one_episode():
    assert {name for name in CLIENTS if is_stateful(f"{name}://h")} == {"robomme", "vla-eval", "memoryvla"}
    assert is_stateful("openpi://h?history=5")
    assert is_stateful("openpi://h?reset=true")
    assert not is_stateful("py:a:B")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("opnepi://h:1", "Did you mean 'openpi'"),
        ("ws://h:1", "Choose from: openpi, robomme"),
        ("openpi://h:99999", "'h:99999' is not a server's address"),
        ("openpi://:8000", "not a server's address"),
        ("openpi://h:1,", "not a server's address"),
        ("openpi://h:1,h:1", "twice"),
        ("openpi://a,oft://b", "mixes dialects"),
        ("openpi://a?history=1,openpi://b?history=2", "different options"),
        ("oft://h?history=1", "Unknown oft:// option 'history'"),
        ("openpi://h?history=-1", "history=-1 is not valid"),
        ("openpi://h?history=1&history=2", "given twice"),
        ("openpi://h?profile=mirror", "Choose from: libero, upright"),
        ("memoryvla://h?history=11", "<= 10"),
        ("chat://h?temperature=nan", "temperature=nan"),
        ("openpi://" + "h" * 30_000, "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_spec_is_named(spec, message):
    with pytest.raises(UsageError, match=message):
        load_policy(spec)


@pytest.mark.parametrize("timeout", [0, -1, float("nan"), float("inf")])
def test_a_bad_timeout_is_named(timeout):
    with pytest.raises(UsageError, match="`timeout`"):
        load_policy("openpi://h", timeout)


@pytest.mark.parametrize(
    "spec",
    [
        "chat://me:sk-1234@h",
        "chat://h?api_key=sk-1234&model=m",
        "chat://h?Token=sk-1234",
        "chat://h?key_env=sk-1234",
    ],
)
def test_a_secret_in_a_spec_is_refused_and_never_repeated(spec):
    with pytest.raises(UsageError, match="environment variable") as refusal:
        load_policy(spec)
    assert "1234" not in str(refusal.value) + stored_name(spec)


PIECES = [
    "a",
    "b.c",
    ":",
    "80",
    ",",
    "?",
    "&",
    "=",
    "/",
    "[",
    "]",
    "::1",
    "%",
    "2C",
    " ",
    "#",
    "@",
    "tls",
    "model=",
    "history=3",
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.sampled_from(list(CLIENTS)), st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=10))
def test_any_address_is_refused_or_reads_back_the_same(dialect, pieces):
    spec = f"{dialect}://{''.join(pieces)}"
    try:
        each = servers(spec)
    except UsageError:
        return
    assert servers(",".join(each)) == each
    assert {policy_identity(one) for one in each} == {policy_identity(spec)}
