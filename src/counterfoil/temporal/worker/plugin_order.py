"""Runs code after a worker's last plugin, for which Temporal's SDK has no hook.

The SDK applies the client's plugins and then the worker's. The last of them gets a wrapper around
its `configure_worker`, which does nothing for a worker that has not asked for it.
"""

from collections.abc import Callable
from dataclasses import dataclass

from temporalio.worker import Interceptor, Plugin, WorkerConfig


def after_all_plugins(
    config: WorkerConfig, is_ours: Callable[[Plugin], bool], finish: Callable[[WorkerConfig], None]
) -> None:
    """Call `finish` with the config that the plugins after ours leave. With none, call it now."""
    given = [*config["client"].config()["plugins"], *config.get("plugins", ())]
    plugins = [plugin for plugin in given if isinstance(plugin, Plugin)]
    place = next((i for i, plugin in enumerate(plugins) if is_ours(plugin)), len(plugins))
    later = [plugin for plugin in plugins[place:] if not is_ours(plugin)]
    if not later:
        return finish(config)
    last = later[-1]
    if not isinstance(last.configure_worker, _Wrapper):
        vars(last)["configure_worker"] = _Wrapper(last, last.configure_worker)
    config["interceptors"] = [*config.get("interceptors", ()), _Request(last, finish)]


@dataclass(eq=False)
class _Request(Interceptor):
    """Travels among the interceptors, which a plugin keeps even if it copies the config."""

    after: Plugin
    finish: Callable[[WorkerConfig], None]


@dataclass(eq=False)
class _Wrapper:
    plugin: Plugin
    configure: Callable[[WorkerConfig], WorkerConfig]

    def __call__(self, config: WorkerConfig) -> WorkerConfig:
        config = self.configure(config)
        for request in config.get("interceptors", ()):
            if isinstance(request, _Request) and request.after is self.plugin:
                config["interceptors"] = [i for i in config["interceptors"] if i is not request]
                request.finish(config)
        return config
