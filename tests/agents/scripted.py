"""A model for each framework that makes the tool calls in `shop.turns`, turn by turn.

Its last answer is JSON: the schema that it was shown, and every reply that it was given. Each
framework is imported only by its own test, since that takes seconds.
"""

import json


def next_turn(turns, replies, schema):
    """The next calls, each with its id and its arguments, or else the last answer."""
    made = 0
    for turn in turns:
        if made == len(replies):
            return [(f"call-{made + n}", arguments) for n, arguments in enumerate(turn)]
        made += len(turn)
    return json.dumps({"schema": schema, "replies": replies})


def with_openai(shop, load):
    from agents import ModelResponse, Usage
    from temporalio.openai_agents import OpenAIAgentsPlugin
    from temporalio.openai_agents.testing import ResponseBuilders, TestModel, TestModelProvider

    class Model(TestModel):
        async def get_response(self, system_instructions, input, model_settings, tools, *_, **__):
            replies = [item["output"] for item in input if "output" in item]
            turn = next_turn(shop.turns, replies, tools[0].params_json_schema)
            if isinstance(turn, str):
                return ResponseBuilders.output_message(turn)
            calls = [
                ResponseBuilders.tool_call(json.dumps(arguments), "refund", call_id=id, item_id=id)
                for id, arguments in turn
            ]
            return ModelResponse([call.output[0] for call in calls], Usage(), None)

    return load(), OpenAIAgentsPlugin(model_provider=TestModelProvider(Model(None)))


def with_pydantic_ai(shop, load):
    from pydantic_ai import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.durable_exec.temporal import PydanticAIPlugin
    from pydantic_ai.models.function import FunctionModel

    async def answer(messages, info):
        parts = [part for message in messages for part in message.parts]
        replies = [part.content for part in parts if part.part_kind == "tool-return"]
        turn = next_turn(shop.turns, replies, info.function_tools[0].parameters_json_schema)
        if isinstance(turn, str):
            return ModelResponse([TextPart(turn)])
        return ModelResponse([ToolCallPart("refund", json.dumps(a), id) for id, a in turn])

    shop.model = FunctionModel(answer)
    return load(), PydanticAIPlugin()


def with_langgraph(shop, load):
    from langchain_core.language_models import BaseChatModel
    from langchain_core.messages import AIMessage
    from langchain_core.outputs import ChatGeneration, ChatResult
    from langchain_core.utils.function_calling import convert_to_openai_tool
    from temporalio.langgraph import LangGraphPlugin

    class Model(BaseChatModel):
        _llm_type = "scripted"

        def bind_tools(self, tools):
            return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

        def _generate(self, messages, stop=None, run_manager=None, *, tools):
            replies = [message.content for message in messages if message.type == "tool"]
            turn = next_turn(shop.turns, replies, tools[0]["function"]["parameters"])
            if isinstance(turn, str):
                message = AIMessage(turn)
            else:
                calls = [{"name": "refund", "args": arguments, "id": id} for id, arguments in turn]
                message = AIMessage("", tool_calls=calls)
            return ChatResult(generations=[ChatGeneration(message=message)])

    shop.model = Model()
    page = load()
    return page, LangGraphPlugin(graphs={"support": page.support})
