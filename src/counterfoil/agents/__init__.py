"""Turns commands into tools for AI agents that run in a workflow."""

from typing import TYPE_CHECKING

from counterfoil.common.lazy import lazy_exports

if TYPE_CHECKING:
    from counterfoil.agents.approval import Approval
    from counterfoil.agents.conversation import finish_tool_calls
    from counterfoil.agents.for_openai import openai_tool
    from counterfoil.agents.for_pydantic_ai import pydantic_ai_tool
    from counterfoil.agents.replies import ToolOutcome, ToolReply
    from counterfoil.agents.tool import CommandTool

__all__ = [
    "Approval",
    "CommandTool",
    "ToolOutcome",
    "ToolReply",
    "finish_tool_calls",
    "openai_tool",
    "pydantic_ai_tool",
]

# Each framework is an optional extra, and is imported only with the function that needs it.
_MODULES = {
    "Approval": "approval",
    "CommandTool": "tool",
    "ToolOutcome": "replies",
    "ToolReply": "replies",
    "finish_tool_calls": "conversation",
    "openai_tool": "for_openai",
    "pydantic_ai_tool": "for_pydantic_ai",
}

if not TYPE_CHECKING:
    __getattr__ = lazy_exports(__name__, _MODULES)
