import pytest

from counterfoil.connectors import Binding, ConfigError
from counterfoil.connectors.framework.registry import find_provider, provider_names
from tests.connectors.toys import Desk, DeskTwo, install


def test_a_third_party_adds_versions_of_a_provider_by_entry_point(tmp_path, monkeypatch):
    install(tmp_path, monkeypatch, **{"desk": "Desk", "desk.v2": "DeskTwo"})
    assert {"desk", "http", "opensearch", "smtp"} <= set(provider_names())
    assert Binding("office", "desk").provider is Desk
    assert Binding("office", "desk", version=2).provider is DeskTwo
    with pytest.raises(ConfigError, match="known: 1, 2"):
        find_provider("desk", 3)


def test_an_unknown_provider_gets_a_suggestion():
    with pytest.raises(ConfigError, match="did you mean 'opensearch'"):
        find_provider("OpenSerch")


@pytest.mark.parametrize(
    ("target", "cause"),
    [("Absent", "did not load"), ("Note", "not a Provider"), ("Desk", "name of its entry point")],
)
def test_a_broken_entry_point_fails_alone(tmp_path, monkeypatch, target, cause):
    install(tmp_path, monkeypatch, broken=target)
    with pytest.raises(ConfigError, match=cause):
        find_provider("broken")
    assert find_provider("http").name == "http"


def test_a_package_cannot_take_over_another_providers_name(tmp_path, monkeypatch):
    monkeypatch.setattr(Desk, "name", "http")
    install(tmp_path, monkeypatch, http="Desk")
    with pytest.raises(ConfigError, match="several packages"):
        find_provider("http")
