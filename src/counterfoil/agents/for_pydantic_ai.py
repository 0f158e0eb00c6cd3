"""Commands as tools of pydantic-ai, under its `TemporalDurability`."""

from collections.abc import Callable
from typing import Any, Unpack

from counterfoil.agents.tool import CommandTool, ToolOptions

try:
    from pydantic_ai import RunContext, Tool
except ModuleNotFoundError as error:
    raise ImportError("pydantic_ai_tool needs Counterfoil's `pydantic-ai` extra.") from error


def pydantic_ai_tool(cmd: Callable[..., Any], **options: Unpack[ToolOptions]) -> Tool[Any]:
    """A tool for an `Agent` that a workflow runs.

    Args:
        cmd: A function that `@command` has declared.
        options: As for `CommandTool`, which also lists the errors. A function in `fixed` is given
            the `deps` of `Agent.run`.
    """
    tool = CommandTool(cmd, **options)

    async def invoke(run: RunContext[Any], /, **arguments: Any) -> str:
        return (await tool.call(arguments, run.deps)).text

    made = Tool[Any].from_schema(invoke, tool.name, tool.description, tool.schema, takes_ctx=True)
    # The tool runs in the workflow, and starts the command's own activity from there.
    made.metadata = {"temporal": False}
    return made
