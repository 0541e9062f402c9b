"""The TensorBoard plugin: a shim that starts the program's server and passes requests on to it."""

import argparse

from tensorboard.plugins import base_plugin  # type: ignore[import-untyped]


class Loader(base_plugin.TBLoader):  # type: ignore[misc]
    """The entry point. A failure to import it would stop TensorBoard, so the rest loads later."""

    def define_flags(self, parser: argparse.ArgumentParser) -> None:
        group = parser.add_argument_group("xplainer plugin")
        group.add_argument(
            "--xplainer_memory",
            metavar="SIZE",
            help="How much xplainer keeps in memory, such as 512M or 8G.",
        )
        group.add_argument(
            "--xplainer_share",
            action="store_true",
            help="On loopback, also answer this machine's other users.",
        )
        group.add_argument(
            "--xplainer_allow_host",
            action="append",
            metavar="NAME",
            help="On loopback, also answer to this host name, as behind a proxy. May be repeated.",
        )
        group.add_argument(
            "--xplainer_allow_capture",
            action="store_true",
            help="Let whoever gets an answer from this TensorBoard capture from any address, even "
            "from beyond this machine.",
        )

    def load(self, context: base_plugin.TBContext) -> base_plugin.TBPlugin:
        from xplainer.tensorboard_plugin.plugin import Plugin

        return Plugin(context)
