"""A setting that was added since 0.1 must not stop a resend or a lookup of 0.1's records."""

import pytest

from counterfoil.connectors import Binding
from counterfoil.connectors.framework.config import digest_of

WEB = {"url": "https://example.com"}
PULSAR = {"url": "pulsar://example.com:6650", "deduplication": True}


def digest(provider, connection, operation, config):
    binding = Binding("any", provider, connection=connection)
    return digest_of(binding.check_connection(), binding.operation(operation, config).config)


@pytest.mark.parametrize("added", [{}, {"standard_retries": True}])
def test_a_webhook_keeps_its_digest(added):
    assert digest("http", WEB, "webhook", {"path": "/hook", **added}) == "v1:a7c9ce08ea216b99"


@pytest.mark.parametrize("added", [{}, {"require_index": True}])
def test_an_opensearch_write_keeps_its_digest(added):
    config = {"index": "orders", **added}
    assert digest("opensearch", WEB, "index.document", config) == "v1:a308fea71c219e76"


@pytest.mark.parametrize("added", [{}, {"delivery_tick": 5}])
def test_a_pulsar_publish_keeps_its_digest(added):
    assert digest("pulsar", PULSAR | added, "publish", {"topic": "t"}) == "v1:2658a9c2b72b1573"
