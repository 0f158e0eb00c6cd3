import traceback

import pytest

from counterfoil.connectors import ConfigError, Secret
from counterfoil.connectors.framework.config import read_config
from tests.connectors.toys import DeskConnection


def secret(given):
    return read_config(DeskConnection, {"token": given}).token


@pytest.mark.parametrize(
    "given", ["env:TOKEN", "ENV: TOKEN", {"env": "TOKEN"}, Secret(env="TOKEN")]
)
def test_a_secret_is_read_on_demand_and_never_printed(monkeypatch, given):
    held = secret(given)
    monkeypatch.setenv("TOKEN", "hunter2")
    assert held.reveal() == "hunter2"
    assert "hunter2" not in f"{held} {held!r} {held.model_dump_json()}"


@pytest.mark.parametrize("saved", [b"pass word", b"pass word\n", b"\xef\xbb\xbfpass word\r\n\r\n"])
def test_a_file_reads_as_the_clean_one(tmp_path, saved):
    (tmp_path / "key").write_bytes(saved)
    assert secret(f"file:{tmp_path / 'key'}").reveal() == "pass word"


@pytest.mark.parametrize(
    ("saved", "cause"),
    [(None, "No such file"), (b"\n", "empty"), (b"x" * 70_000, "over"), (b"\xff\xfe", "UTF-8")],
    ids=["absent", "empty", "large", "utf-16"],
)
def test_an_unusable_file_names_the_cause(tmp_path, saved, cause):
    if saved is not None:
        (tmp_path / "key").write_bytes(saved)
    with pytest.raises(ConfigError, match=cause):
        secret({"file": str(tmp_path / "key")}).reveal()


@pytest.mark.parametrize(
    "given", ["hunter2", "env:hunter2!", {"value": "hunter2"}, {"env": "A", "file": "hunter2"}]
)
def test_a_literal_secret_is_refused_without_being_repeated(given):
    with pytest.raises(ConfigError, match="token") as raised:
        secret(given)
    assert "hunter2" not in "".join(traceback.format_exception(raised.value))
    assert raised.value.__context__ is None
