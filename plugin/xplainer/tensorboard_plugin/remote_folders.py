"""Log directories at fsspec addresses, whose runs are downloaded as they are asked for."""

import atexit

from werkzeug import Request

from xplainer.errors import Error, logger
from xplainer.remote.downloads import Downloads
from xplainer.remote.mirror import Mirror
from xplainer.tensorboard_plugin.folders import Folder


class RemoteFolders:
    def __init__(self, folders: list[Folder]) -> None:
        downloads = Downloads()
        atexit.register(downloads.close)
        self.environment = downloads.environment
        self._mirrors = {f: Mirror(f.path, downloads) for f in folders if f.is_remote}
        self._is_only_folder = len(folders) == 1

    def local(self, folder: Folder) -> Folder:
        """What the server reads in place of `folder`."""
        return (
            folder._replace(path=str(self._mirrors[folder].folder)) if folder.is_remote else folder
        )

    def prepare(self, request: Request) -> list[str]:
        """Brings up to date what the request is about, and returns notes for the user.

        Raises Error if a store fails, and nothing that was downloaded can stand in.
        """
        notes = []
        for folder, mirror in self._mirrors.items():
            if request.path.rstrip("/").endswith("/runs"):
                notes += self._list_runs(mirror)
            prefix = f"{folder.prefix}/" if folder.prefix else ""
            for run in filter(None, map(request.args.get, ["run", "base_run"])):
                if run.startswith(prefix):
                    notes += mirror.fetch_run(run.removeprefix(prefix))
        return notes

    def _list_runs(self, mirror: Mirror) -> list[str]:
        try:
            return mirror.list_runs()
        except Error as error:
            if self._is_only_folder:
                raise
            logger.warning("xplainer skips %s", error)
            return [f"skipped {error}"]
