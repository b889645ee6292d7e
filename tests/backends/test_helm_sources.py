import contextlib
import functools
import http.server
import io
import ssl
import subprocess
import sys
import tarfile
import threading

import pytest

from deployment_strategies.errors import Refused, Superseded, Unavailable
from shipyard_backends.helm import sources, staging
from shipyard_backends.helm.control import Control, Deadline
from shipyard_backends.settings import HelmSettings
from shipyard_design.charts import Package, Source
from tests.design.chart_documents import write_chart
from tests.peers.tls import self_signed
from tests.support import free_port


def control():
    return Control(lambda: None, print, str)


@pytest.fixture
def fetch(tmp_path):
    def fetch(source, **settings):
        return sources.Fetcher(HelmSettings(**settings), control(), Deadline(30)).fetch(source, "fetching", tmp_path)

    return fetch


@contextlib.contextmanager
def serving(folder, tls=None):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def write_tar(path, name, content=b"text"):
    with tarfile.open(path, "w:gz") as tar:
        member = tarfile.TarInfo(name)
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))


def commit(repository):
    """Commit all that is in the folder, and return the commit's id."""
    git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in ("init --quiet --initial-branch=master", "add .", "commit --quiet --message=test"):
        subprocess.run([*git, *words.split()], check=True, timeout=30)
    return subprocess.check_output([*git, "rev-parse", "HEAD"], text=True, timeout=30).strip()


def test_git_references(tmp_path, fetch):
    repository = write_chart(tmp_path / "repository", page="old")
    first = commit(repository)
    commit(write_chart(repository, page="new"))
    for reference, expected in {"master": "new", first: "old", first[:8]: "old"}.items():
        folder = fetch(Source("git", str(repository), reference))
        assert (folder / "templates/page.yaml").read_text() == expected
    with pytest.raises(Refused, match="absent"):
        fetch(Source("git", str(repository), "absent"))


def test_a_tar_server_must_prove_who_it_is(tmp_path, fetch):
    write_tar(tmp_path / "chart.tgz", "chart/file")
    tls = self_signed(tmp_path)
    with serving(tmp_path, tls) as url:
        with pytest.raises(Refused, match="CERTIFICATE_VERIFY_FAILED"):
            fetch(Source("tar", f"{url}/chart.tgz"))
        assert (fetch(Source("tar", f"{url}/chart.tgz"), ca_file=tls[0]) / "chart/file").read_text() == "text"


def test_bad_archives_are_refused(tmp_path, fetch, monkeypatch):
    write_tar(tmp_path / "escape.tgz", "../escaped")
    write_tar(tmp_path / "big.tgz", "big", bytes(20_000))
    (tmp_path / "page.tgz").write_text("<html>")
    monkeypatch.setattr(sources, "MAX_ARCHIVE_BYTES", 10_000)
    cases = {"escape": "outside the destination", "big": "unpacks to over", "page": "not be opened", "absent": "404"}
    with serving(tmp_path) as url:
        for name, words in cases.items():
            with pytest.raises(Refused, match=words):
                fetch(Source("tar", f"{url}/{name}.tgz"))
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize("kind", ["tar", "git"])
def test_a_server_that_is_down_is_an_outage_and_credentials_stay_out_of_it(fetch, kind):
    with pytest.raises(Unavailable) as outage:
        fetch(Source(kind, f"http://user:hunter2@127.0.0.1:{free_port()}/chart"))
    assert "hunter2" not in str(outage.value)


def test_git_is_not_given_credentials_in_its_url():
    environment = sources.git_environment(Source("git", "https://user:hunter2@127.0.0.1/charts"), HelmSettings())
    assert environment["GIT_CONFIG_VALUE_0"] == "https://127.0.0.1/charts"
    assert environment["GIT_CONFIG_VALUE_1"] == "Authorization: Basic dXNlcjpodW50ZXIy"


def stage(tmp_path, subpath="app", subcharts=None):
    source = Source("local", "source")
    packages = None if subcharts is None else tuple(Package(path, source, path) for path in subcharts)
    return staging.stage(Package("app", source, subpath, packages), {source: tmp_path / "source"}, tmp_path / "out")


@pytest.mark.parametrize(("subcharts", "expected"), [(None, ["bundled"]), ([], []), (["lib"], ["toolkit"])])
def test_dependencies_replace_the_bundled_subcharts(tmp_path, subcharts, expected):
    write_chart(tmp_path / "source/app")
    bundled = write_chart(tmp_path / "source/app/charts/bundled")
    write_chart(tmp_path / "source/lib", name="toolkit")
    assert [path.name for path in stage(tmp_path, subcharts=subcharts).glob("charts/*")] == expected
    assert bundled.exists()


@pytest.mark.parametrize(("target", "words"), [("private", "leads out"), ("source/app", "folder that holds it")])
def test_links_stay_inside_the_source(tmp_path, target, words):
    (tmp_path / "private").write_text("of this host")
    (write_chart(tmp_path / "source/app") / "link").symlink_to(tmp_path / target)
    with pytest.raises(Refused, match=words):
        stage(tmp_path)


@pytest.mark.parametrize(
    ("subpath", "words"), [("..", "leads out"), ("typo", "no Chart.yaml"), ("app", "no valid name")]
)
def test_a_folder_that_is_no_chart_is_refused(tmp_path, subpath, words):
    write_chart(tmp_path / "source/app", name="../up")
    with pytest.raises(Refused, match=words):
        stage(tmp_path, subpath)


def test_a_program_is_stopped_at_its_deadline():
    with pytest.raises(Unavailable, match="did not end"):
        control().run("sleeping", [sys.executable, "-c", "import time; time.sleep(60)"], {}, Deadline(0.1))


def test_one_superseded_thread_stops_the_others():
    shared = control()

    def work(superseded):
        if superseded:
            raise Superseded("by a newer copy")
        while True:
            shared.pause(Deadline(60))

    with pytest.raises(Superseded, match="newer copy"):
        shared.in_parallel(work, [False, True], 2)
