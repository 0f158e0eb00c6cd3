"""Runs a command on an engine, with no Temporal."""

from counterfoil.engine.job import Job


async def run_command(engine, cmd, args, caller, timeout=30, **options):
    context = (caller.namespace, caller.workflow_id)
    given = engine.input_for(cmd, engine.codec.converter(context).to_payloads(args), context)
    return await engine.run(Job(cmd, given, caller, timeout, **options))
