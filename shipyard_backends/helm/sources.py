"""Fetching the sources of charts."""

import base64
import os
import re
import shlex
import tarfile
import tempfile
import zlib
from pathlib import Path
from typing import IO
from urllib.parse import unquote, urlsplit

import requests

from deployment_strategies.errors import Refused, Unavailable
from shipyard_backends.helm.control import Control, Deadline
from shipyard_backends.replies import failure_class, root_cause
from shipyard_backends.settings import HelmSettings
from shipyard_design.charts import Source

MAX_ARCHIVE_BYTES = 2**30  # packed, and again unpacked
MAX_ARCHIVE_FILES = 100_000
READ_TIMEOUT_S = 60


class Fetcher:
    def __init__(self, settings: HelmSettings, control: Control, deadline: Deadline) -> None:
        self._settings, self._control, self._deadline = settings, control, deadline

    def fetch(self, source: Source, what: str, workspace: Path) -> Path:
        """Returns the source's root folder. `what` stands for it in errors, since its address may hold a secret."""
        if source.type == "local":
            return Path(source.location)
        folder = Path(tempfile.mkdtemp(dir=workspace))
        try:
            if source.type == "git":
                self._check_out(source, what, folder)
            else:
                with tempfile.TemporaryFile(dir=workspace) as archive:
                    self._download(source, what, archive)
                    archive.seek(0)
                    _unpack(archive, what, folder)
        except ValueError:
            raise Refused(f"{what} failed: its location or proxy is not a valid URL") from None
        except (OSError, EOFError, tarfile.TarError, zlib.error) as error:
            raise Refused(f"{what} failed: {self._control.quote(str(error))}") from None
        return folder

    def _download(self, source: Source, what: str, archive: IO[bytes]) -> None:
        if urlsplit(source.location).scheme not in ("http", "https"):
            raise Refused(f"{what} failed: a tar source needs an http or https URL")
        try:
            with requests.get(
                source.location,
                stream=True,
                proxies={"http": source.proxy, "https": source.proxy} if source.proxy else None,
                verify=str(self._settings.ca_file) if self._settings.ca_file else True,
                timeout=max(1, min(READ_TIMEOUT_S, self._deadline.left_s)),
            ) as response:
                schemes = [urlsplit(step.url).scheme for step in (*response.history, response)]
                if schemes[0] == "https" and "http" in schemes:
                    raise Refused(f"{what} failed: the server redirects from https to http")
                if response.status_code != 200:
                    raise failure_class(response.status_code)(f"{what} failed: HTTP {response.status_code}")
                for chunk in response.iter_content(2**16):
                    archive.write(chunk)
                    if archive.tell() > MAX_ARCHIVE_BYTES:
                        raise Refused(f"{what} failed: the archive is over {MAX_ARCHIVE_BYTES} bytes")
                    if not self._deadline.left_s:
                        raise Unavailable(f"{what} did not end in time")
        except (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError) as error:
            cause = root_cause(error)
            raise (Refused if "CERTIFICATE" in cause else Unavailable)(f"{what} failed: {cause}") from None

    def _check_out(self, source: Source, what: str, folder: Path) -> None:
        environment = git_environment(source, self._settings)

        def git(*arguments: str) -> str:
            return self._control.run(what, ["git", f"--git-dir={folder}/.git", *arguments], environment, self._deadline)

        git("init", "--quiet")
        try:
            git("fetch", "--quiet", "--depth=1", "--", "origin", source.reference)
            commit = "FETCH_HEAD"
        except Refused:
            if not re.fullmatch("[0-9a-f]{4,64}", source.reference):
                raise
            # No server sends a commit by an abbreviated id, and some not by a whole one.
            git("fetch", "--quiet", "--tags", "--", "origin", "+refs/heads/*:refs/remotes/origin/*")
            commit = source.reference
        git(f"--work-tree={folder}", "read-tree", "--reset", "-u", commit)


def git_environment(source: Source, settings: HelmSettings) -> dict[str, str]:
    """The address and its credentials go here, where they can be neither an option nor seen in a process list."""
    config = {"remote.origin.url": source.location}
    if (url := urlsplit(source.location)).scheme in ("http", "https") and url.username is not None:
        credentials = f"{unquote(url.username)}:{unquote(url.password or '')}"
        config["remote.origin.url"] = url._replace(netloc=url.netloc.rpartition("@")[2]).geturl()
        config["http.extraHeader"] = f"Authorization: Basic {base64.b64encode(credentials.encode()).decode()}"
        config["http.followRedirects"] = "false"  # git would take the header along to the other server
    if source.proxy:
        config["http.proxy"] = source.proxy
    environment = {
        **os.environ,
        "LC_ALL": "C",
        "GIT_TERMINAL_PROMPT": "0",
        "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
        "GIT_CONFIG_COUNT": str(len(config)),
    }
    for index, (key, value) in enumerate(config.items()):
        environment |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    if settings.ca_file:
        environment["GIT_SSL_CAINFO"] = str(settings.ca_file)
    key_options = ["-o", "IdentitiesOnly=yes", "-i", str(settings.ssh_key_file)] if settings.ssh_key_file else []
    environment["GIT_SSH_COMMAND"] = shlex.join(["ssh", "-o", "BatchMode=yes", *key_options])
    return environment


def _unpack(archive: IO[bytes], what: str, folder: Path) -> None:
    if not hasattr(tarfile, "data_filter"):
        raise Refused(f"{what} failed: unpacking an archive safely needs Python 3.11.4 or later")
    total = 0
    with tarfile.open(fileobj=archive) as tar:
        for count, member in enumerate(tar, 1):
            total += member.size
            if total > MAX_ARCHIVE_BYTES or count > MAX_ARCHIVE_FILES:
                raise Refused(
                    f"{what} failed: it unpacks to over {MAX_ARCHIVE_BYTES} bytes or {MAX_ARCHIVE_FILES} files"
                )
            tar.extract(member, folder, filter="data")
