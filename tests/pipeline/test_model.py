import json
from importlib.resources import files
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator
from ruamel.yaml import YAML

from counterfoil.pipeline.parse.model import json_schema, slug

SHIPPED = json.loads(files("counterfoil.pipeline").joinpath("pipeline.schema.json").read_text())


def test_the_shipped_schema_is_the_one_that_the_model_gives():
    assert json_schema() == SHIPPED, "run: counterfoil check --json-schema > pipeline.schema.json"
    Draft202012Validator.check_schema(SHIPPED)


@pytest.mark.parametrize("path", sorted((Path(__file__).parent / "files").glob("*.yaml")))
def test_an_editor_accepts_good_files(path):
    Draft202012Validator(SHIPPED).validate(YAML(typ="safe").load(path))


@pytest.mark.parametrize("step", [{"kind": "comand"}, {"keys": []}, {"timeout": "30m"}])
def test_an_editor_flags_a_wrong_step(step):
    assert Draft202012Validator(SHIPPED).is_valid({"steps": [{"name": "a"}]})
    assert not Draft202012Validator(SHIPPED).is_valid({"steps": [{"name": "a", **step}]})


def test_the_names_that_go_into_ids_never_change():
    names = ["Index Order", " Pay (EU)! ", "mail.v2", "a_b--c"]
    assert list(map(slug, names)) == ["index-order", "pay-eu", "mail.v2", "a_b-c"]
