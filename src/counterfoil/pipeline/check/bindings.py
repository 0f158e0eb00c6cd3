"""Checks a file's `connectors` and their operations. No provider is built, no secret read."""

import inspect
from functools import partial
from typing import Any

from counterfoil.connectors import Binding, ConfigError, Provider
from counterfoil.connectors.framework.provider import Operation, find_operation
from counterfoil.connectors.framework.registry import find_provider as installed_provider
from counterfoil.connectors.framework.registry import provider_names
from counterfoil.core.limits import Breaker, Limit
from counterfoil.pipeline import usercode
from counterfoil.pipeline.check.scope import NameScope
from counterfoil.pipeline.check.step_keys import policy_of
from counterfoil.pipeline.parse.model import (
    ConnectorSection,
    PipelineFile,
    PolicySection,
    StepSection,
)
from counterfoil.pipeline.parse.problems import Location, ProblemReport, quote, suggest
from counterfoil.pipeline.plan import OperationPlan
from counterfoil.pipeline.usercode import CodeError


def is_path(provider: str) -> bool:
    """Whether this names a class (`connectors.carrier.Carrier`), not an installed provider."""
    parts = usercode.parts_of(provider)
    return len(parts) > 1 and parts[-1][:1].isupper()


def find_provider(name: str, version: int) -> type[Provider]:
    if not is_path(name):
        return installed_provider(name if name in provider_names() else name.lower(), version)
    found = usercode.resolve(name)
    if not (inspect.isclass(found) and issubclass(found, Provider)):
        raise CodeError(f"{quote(name)} is not a Provider class", "Subclass `Provider`.")
    return installed_provider(found, version)


def warn_of_missing_providers(file: PipelineFile, report: ProblemReport) -> None:
    """Reports providers that are not installed, without importing any."""
    installed = provider_names()
    for name, connector in file.connectors.items():
        provider = connector.provider
        if provider and not is_path(provider) and provider.lower() not in installed:
            fix = suggest(provider, installed, "Install its package.")
            feature = f"the provider {quote(provider)}, which is not installed"
            report.unsupported(("connectors", name, "provider"), feature, fix)


def report_config(error: ConfigError, at: Location, report: ProblemReport) -> None:
    for problem in error.problems:
        report.error((*at, *problem.path), str(problem))


def policy_config(policy: PolicySection) -> dict[str, Any]:
    """A step's policy, in the form that an operation takes."""
    java = {"required_execution_style", "required_concurrency_scope"}
    return policy.model_dump(by_alias=True, exclude_defaults=True, exclude=java)


def limit_of(binding: str, connector: ConnectorSection) -> Limit | None:
    """The binding's limit. Raises `ValueError` if its keys do not make one."""
    if (section := connector.limit) is None:
        return None
    bounds = {
        key: value for key, value in section if value is not None and key not in ("name", "by")
    }
    # An operation's command has the step's value under `input`.
    by = tuple(f"input.{field}" for field in section.by) or None
    return Limit(section.name or binding, by=by, **bounds)


def breaker_of(connector: ConnectorSection) -> Breaker | None:
    """The binding's breaker. Raises `ValueError` if its keys do not make one."""
    if (section := connector.breaker) is None:
        return None
    return Breaker(**{key: value for key, value in section if value is not None})


class Bindings:
    def __init__(self, scope: NameScope) -> None:
        self._scope = scope
        self._providers = {
            name: self.check(name, connector, ("connectors", name))
            for name, connector in scope.structure.file.connectors.items()
        }

    def check(self, name: str, connector: ConnectorSection, at: Location) -> type[Provider] | None:
        scope, provider = self._scope, None
        if connector.provider is None:
            return None
        for key, make in (("limit", partial(limit_of, name)), ("breaker", breaker_of)):
            try:
                make(connector)
            except ValueError as error:
                scope.report.error((*at, key), str(error))
        with scope.reporting((*at, "provider")):
            try:
                provider = find_provider(self._path(connector.provider), connector.version)
                connections = scope.settings.values.connections
                binding = Binding(name, provider, connector.config, connections=connections)
            except ConfigError as error:
                report_config(error, at, scope.report)
            else:
                self._check_ready(binding, at)
        return provider

    def _path(self, provider: str) -> str:
        mapped = self._scope.settings.python_name(provider)
        return self._scope.path(provider) if is_path(mapped) else mapped

    def _check_ready(self, binding: Binding, at: Location) -> None:
        report, settings = self._scope.report, self._scope.settings
        if install := binding.provider.missing_install():
            report.unready(at, f"{binding.provider.name} has no client here", f"Run: {install}")
        name, known = binding.config.connection, settings.values.connections
        try:
            binding.check_connection()
        except ConfigError as error:
            if name in known:
                report_config(error, (), settings.report)
            elif name:
                message = f"{settings.report.file} has no connection {quote(name)}"
                fix = suggest(name, known, "Add it there under `connections`.")
                report.unready((*at, "config", "connection"), message, fix)
            else:
                fix = "Add `config: {connection: NAME}`, and NAME to the runtime settings."
                report.unready(at, f"the binding {quote(binding.name)} names no connection", fix)

    def provider(self, binding: str) -> type[Provider] | None:
        return self._providers.get(binding)

    def of_step(self, step: StepSection, at: Location) -> tuple[Operation, OperationPlan] | None:
        policy = policy_config(policy_of(step))
        if (old := step.connector) is not None:
            # This form has no binding, so its connection goes by the provider's name.
            name = old.provider or ""
            named = name in self._scope.settings.values.connections
            config = {"connection": name} if named else {}
            connector = ConnectorSection.model_validate(
                {"provider": old.provider, "version": old.provider_version, "config": config}
            )
            provider = self.check(name, connector, (*at, "connector"))
            operation, version = old.operation or "", old.operation_version
        elif step.using in self._providers:
            name, operation, version = step.using, str(step.operation), step.operation_version
            connector, provider = self._scope.structure.file.connectors[name], self.provider(name)
        else:
            return None
        if provider is None:
            return None
        return self.operation(
            at, name, connector, provider, operation, version, step.config, policy
        )

    def operation(
        self,
        at: Location,
        binding: str,
        connector: ConnectorSection,
        provider: type[Provider],
        name: str,
        version: int,
        config: dict[str, Any],
        policy: dict[str, Any],
    ) -> tuple[Operation, OperationPlan] | None:
        found = None
        try:
            found = find_operation(provider, name, version)
            found.check(config, policy)
        except ConfigError as error:
            report_config(error, at, self._scope.report)
        if found is None:
            return None
        return found, OperationPlan(
            pipeline=self._scope.name,
            binding=binding,
            provider=self._path(connector.provider or ""),
            provider_version=connector.version,
            provider_config=connector.config,
            operation=name,
            version=version,
            config=config,
            policy=policy,
        )
