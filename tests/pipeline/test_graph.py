from counterfoil.pipeline.graph import mermaid
from counterfoil.pipeline.parse.model import PipelineFile


def test_steps_bindings_fan_out_and_counts_are_drawn():
    file = PipelineFile.model_validate(
        {
            "connectors": {"search": {"provider": "opensearch"}},
            "steps": [
                {"name": "Split", "cardinality": "EXPANSION", "input": "a.Order", "output": "Line"},
                {"name": "Index", "kind": "command", "operation": "index", "using": "search"},
                {"name": "Ask", "kind": "await", "await": {"transport": {"type": "kafka"}}},
            ],
            "output": {"checkpoint": {"publication": "done"}},
        }
    )
    assert mermaid(file, {1: {"SUCCEEDED": 7, "AMBIGUOUS": 1}, 2: {}}).splitlines() == [
        "flowchart TD",
        '    source(["input"])',
        '    binding1[("search<br/>opensearch")]',
        '    step1["Split<br/>ONE_TO_MANY"]',
        '    source -->|"Order"| step1',
        '    step2[["Index<br/>command index<br/>AMBIGUOUS 1<br/>SUCCEEDED 7"]]',
        '    step1 ==>|"Line"| step2',
        "    step2 -.-> binding1",
        "    style step2 stroke:#c00,stroke-width:3px",
        '    step3{{"Ask<br/>await kafka<br/>no records"}}',
        "    step2 ==> step3",
        '    sink(["checkpoint<br/>done"])',
        "    step3 ==> sink",
    ]


def test_a_name_stays_text():
    file = PipelineFile.model_validate({"steps": [{"name": 'a"]\n<b>`%%'}]})
    assert '    step1["a#34;#93;#10;#60;b#62;#96;#37;#37;"]' in mermaid(file).splitlines()


def test_each_branch_is_drawn_from_the_step_that_gives_its_variant():
    record = {"fields": []}
    file = PipelineFile.model_validate(
        {
            "types": {"Yes": record, "No": record, "Vote": {"variants": {"y": "Yes", "n": "No"}}},
            "steps": [
                {"name": "Count", "output": "Vote"},
                {"name": "Act", "input": "Vote", "accepts": ["Yes"], "output": "Done"},
            ],
        }
    )
    assert [line.strip() for line in mermaid(file).splitlines() if "-->" in line] == [
        "source --> step1",
        'step1 -->|"Yes"| step2',
        'step1 -->|"No"| sink',
        'step2 -->|"Done"| sink',
    ]
