"""Commands as tools of the OpenAI Agents SDK, under Temporal's `OpenAIAgentsPlugin`."""

from collections.abc import Callable
from typing import Any, Unpack

from counterfoil.agents.tool import CommandTool, ToolOptions

try:
    from agents import FunctionTool, RunContextWrapper
except ModuleNotFoundError as error:
    raise ImportError("openai_tool needs Counterfoil's `openai-agents` extra.") from error


def openai_tool(cmd: Callable[..., Any], **options: Unpack[ToolOptions]) -> FunctionTool:
    """A tool for an `Agent` that a workflow runs. Use it in place of `activity_as_tool`.

    Args:
        cmd: A function that `@command` has declared.
        options: As for `CommandTool`, which also lists the errors. A function in `fixed` is given
            the `context` of `Runner.run`.
    """
    tool = CommandTool(cmd, **options)

    async def invoke(run: RunContextWrapper[Any], arguments: str) -> str:
        return (await tool.call(arguments, run.context)).text

    # A strict schema cannot describe every command, and the tool checks the arguments itself.
    return FunctionTool(tool.name, tool.description, tool.schema, invoke, strict_json_schema=False)
