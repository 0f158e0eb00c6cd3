import sys

import pytest

from counterfoil.pipeline.run.trust import Trust
from counterfoil.pipeline.usercode import CodeError


def test_a_history_may_name_the_projects_code_and_no_other(tmp_path, monkeypatch):
    (tmp_path / "retired_steps.py").write_text("def old(value): return value")
    monkeypatch.syspath_prepend(tmp_path)
    trust = Trust(["tests.pipeline.shop.split", "json.dumps"], [tmp_path])
    for path in ("json.dumps", "tests.pipeline.shop.Totals.double", "retired_steps.old"):
        trust.require(path)
    del sys.modules["retired_steps"]
    for path in ("json.loads", "this.s", "tests.pipeline.shop.json.loads", "pytest.fail", "no.x"):
        with pytest.raises(CodeError, match="outside the packages"):
            trust.require(path)
    assert "this" not in sys.modules
