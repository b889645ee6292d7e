import pytest
import yaml

from tests.api.fake_airflow import json_server
from tests.api.sites import SECRET, broken_site, site, widget
from tests.design.building import control, doc, text_of


def statuses(api, *versions):
    reply = api.viewer.get("/configdocs", params={"versions": list(versions)} if versions else None)
    return {each["collection_name"]: each["new_status"] for each in reply.json()}


def by_name(reply):
    assert reply.headers["Content-Type"] == "application/x-yaml"
    return {each["metadata"]["name"]: each for each in yaml.safe_load_all(reply.content)}


def messages(reply):
    return reply.json()["details"]["messageList"]


def test_upload_and_commit_answer_in_airships_envelope(api):
    uploaded = api.admin.upload("site", site())
    assert (uploaded.status_code, uploaded.headers["Location"]) == (201, "/api/v1.0/configdocs/site")
    assert uploaded.json() == {
        "kind": "Status",
        "apiVersion": "v1.0",
        "metadata": {},
        "status": "Success",
        "message": "Validations succeeded",
        "reason": "Validation",
        "details": {"errorCount": 0, "messageList": []},
        "code": "201 Created",
    }
    assert api.viewer.get("/configdocs").json() == [
        {
            "collection_name": "site",
            "base_version": "committed",
            "base_revision": 0,
            "base_status": "not present",
            "new_version": "buffer",
            "new_revision": 1,
            "new_status": "created",
        }
    ]
    assert api.viewer.get("/configdocs/site?version=committed").status_code == 404

    options = {"params": {"force": "False", "dryrun": "False"}, "headers": {"Content-Type": "application/x-yaml"}}
    committed = api.admin.post("/commitconfigdocs", **options).json()
    assert (committed["code"], committed["message"]) == ("200 OK", "Validations succeeded")
    assert statuses(api) == {"site": "unmodified"}
    assert api.viewer.get("/configdocs/site").status_code == api.viewer.get("/renderedconfigdocs").status_code == 404
    stored = by_name(api.viewer.get("/configdocs/site?version=committed"))
    assert stored["app"]["data"] == {"size": 1}
    assert stored["app"]["status"] == {"bucket": "site", "revision": 1}
    assert by_name(api.viewer.get("/configdocs/unknown?version=committed")) == {}
    assert [each["command"] for each in api.admin.get("/audit").json()] == ["commit_configdocs", "create_configdocs"]


def test_buffer_modes(api):
    api.admin.commit(site())
    assert api.admin.upload("a", widget("a"), buffermode="nonsense").status_code == 400
    assert api.admin.upload("a", widget("a")).status_code == 201
    refused = api.admin.upload("b", widget("b")).json()
    assert (refused["code"], refused["message"], refused["reason"]) == (
        "409 Conflict",
        "Invalid collection specified for buffer",
        "Buffermode : rejectoncontents",
    )
    assert api.admin.upload("b", widget("b"), buffermode="APPEND").status_code == 201
    assert api.admin.upload("b", widget("b", 2), buffermode="append").status_code == 409
    assert statuses(api) == {"site": "unmodified", "a": "created", "b": "created"}
    assert api.viewer.get("/configdocs/site").status_code == 404
    assert api.admin.upload("site", site(2), buffermode="replace").status_code == 201
    assert statuses(api) == {"site": "modified"}


def test_a_refused_replace_leaves_the_buffer_as_it_was(api):
    api.admin.commit(site())
    api.admin.upload("a", widget("a"))
    second_policy = text_of(control("deckhand/LayeringPolicy/v1", "other", {"layerOrder": ["site"]}))
    for collection, body, status in (
        ("b", b"a: [", 400),
        ("b", b"", 400),
        ("b", b"# only a comment\n", 400),
        ("b", widget("b") + widget("b"), 400),
        ("b" * 37, widget("b"), 400),
        ("b", widget("app"), 409),
        ("b", second_policy, 409),
    ):
        reply = api.admin.upload(collection, body, buffermode="replace")
        assert reply.status_code == status, reply.text
    assert "still holds a" in api.admin.upload("site", site(), buffermode="append").json()["reason"]
    assert [each["new_revision"] for each in api.viewer.get("/configdocs").json()] == [2, 2]


def test_replacing_with_the_committed_documents_leaves_nothing_to_commit(api):
    api.admin.commit(site())
    api.admin.upload("site", site(2))
    assert api.admin.upload("site", site(), buffermode="replace").status_code == 201
    assert statuses(api) == {"site": "unmodified"}
    assert api.admin.post("/commitconfigdocs").json()["details"]["errorType"] == "NoChange"


def test_bad_input_is_reported_all_at_once_with_file_and_line(api_with):
    reply = api_with().admin.upload("site", widget("a") + b"---\nschema: nonsense\n---\na: [\n")
    assert reply.json()["details"]["errorCount"] >= 2
    assert {"InvalidYaml", "InvalidDocumentFormat"} <= {each["name"] for each in messages(reply)}
    assert all(each["message"].startswith(f"site:{each['line']}: ") for each in messages(reply))


def test_unchanged_documents_and_an_empty_buffer_are_marked_as_no_change(api):
    api.admin.commit(site())
    again = api.admin.upload("site", b"# a new comment\n" + site()).json()
    assert (again["code"], again["message"]) == ("400 Bad Request", "Collection site not added to Shipyard buffer")
    assert again["details"]["errorType"] == "NoChange"
    for params in {}, {"force": "true"}, {"dryrun": "true"}:
        empty = api.admin.post("/commitconfigdocs", params=params).json()
        assert (empty["code"], empty["details"]["errorType"]) == ("409 Conflict", "NoChange")


def test_an_empty_collection_deletes_and_can_discard_the_buffer(api):
    api.admin.commit(site())
    api.admin.commit(widget("a"), "a")
    assert api.admin.upload("a", b"ignored: [", **{"empty-collection": "True"}).status_code == 201
    assert statuses(api) == {"site": "unmodified", "a": "deleted"}
    assert api.admin.upload("none", b"", buffermode="replace", **{"empty-collection": ""}).status_code == 201
    assert statuses(api) == {"site": "unmodified", "a": "unmodified"}
    assert api.admin.post("/commitconfigdocs").status_code == 409


def test_a_commit_with_errors_needs_force_and_a_dry_run_overrides_it(api):
    assert api.admin.upload("site", broken_site()).status_code == 201
    for params, code, message, status in (
        ({}, 400, "Validations failed", "created"),
        ({"dryrun": "true", "force": "true"}, 200, "Validations failed DRYRUN", "created"),
        ({"force": "true"}, 200, "Validations failed FORCED SUCCESS", "unmodified"),
    ):
        reply = api.admin.post("/commitconfigdocs", params=params)
        assert (reply.status_code, reply.json()["message"], reply.json()["status"]) == (code, message, "Failure")
        assert [each["documents"][0]["name"] for each in messages(reply) if each["error"]] == ["needy"]
        assert statuses(api) == {"site": status}
    unrenderable = api.viewer.get("/renderedconfigdocs?version=committed")
    assert (unrenderable.status_code, unrenderable.json()["retry"]) == (500, False)
    assert "absent" in unrenderable.text
    assert "forced" in api.admin.get("/audit").json()[0]["detail"]


def test_the_four_versions(api):
    assert api.viewer.get("/configdocs?versions=committed&versions=last_site_action").status_code == 404
    for size, failure in (1, None), (2, "it broke"):
        api.admin.commit(site(size))
        api.finish(api.admin.start(), failure)
    api.admin.commit(site(3))
    api.admin.upload("site", site(1))
    for version, size in ("successful_site_action", 1), ("last_site_action", 2), ("committed", 3), ("buffer", 1):
        assert by_name(api.viewer.get(f"/renderedconfigdocs?version={version}"))["app"]["data"]["size"] == size
    assert statuses(api, "buffer", "successful_site_action") == {"site": "unmodified"}
    (entry,) = api.viewer.get("/configdocs?versions=committed&versions=last_site_action").json()
    assert (entry["base_revision"], entry["new_revision"], entry["new_status"]) == (2, 3, "modified")
    for query in "versions=buffer", "versions=committed,buffer", "versions=buffer&versions=buffer":
        assert api.viewer.get(f"/configdocs?{query}").status_code == 400
    assert api.viewer.get("/renderedconfigdocs?version=newest").status_code == 400
    (changed,) = api.viewer.get("/diff?from=applied&to=rollback").json()["changed"]
    assert changed["changes"] == [{"path": ".size", "old": 2, "new": 1}]


def test_secrets_are_redacted_unless_asked_for_and_asking_is_audited(api):
    api.admin.upload("site", site())
    for path in "/configdocs/site", "/renderedconfigdocs":
        assert SECRET in api.admin.get(f"{path}?cleartext-secrets=True").text
        assert SECRET not in api.admin.get(path).text
        assert SECRET not in api.viewer.get(f"{path}?cleartext-secrets=False").text
        assert api.viewer.get(f"{path}?cleartext-secrets=True").status_code == 403
    assert by_name(api.admin.get("/revisions/1/rendered-documents"))["app"]["data"]["password"] == SECRET
    for revision in 2, -1, 10**30, "x":
        assert api.admin.get(f"/revisions/{revision}/rendered-documents").status_code == 404
    assert [(each["command"], each["user"]) for each in api.admin.get("/audit").json()[:-1]] == [
        ("get_renderedconfigdocs_cleartext", "alice"),
        ("get_renderedconfigdocs_cleartext", "alice"),
        ("get_configdocs_cleartext", "alice"),
    ]


def test_diff(api):
    assert api.viewer.get("/diff").json()["added"] == []
    assert api.viewer.get("/diff?to=rollback").status_code == 404
    api.admin.upload("site", site())
    assert api.viewer.get("/diff").json()["nodes"] == ["n1", "n2"]
    api.admin.post("/commitconfigdocs")
    whole = api.admin.post("/diff", data=site(nodes=3, secret="another-secret"))
    assert (whole.json()["nodes"], [each["name"] for each in whole.json()["changed"]]) == (["n3"], ["password", "app"])
    assert SECRET not in whole.text and "another-secret" not in whole.text
    part = api.admin.post("/diff?collection=more", data=widget("w")).json()
    assert ([each["name"] for each in part["added"]], part["removed"]) == (["w"], [])
    assert api.admin.post("/diff", data=broken_site()).status_code == 400
    assert api.viewer.post("/diff", data=site()).status_code == 403
    assert statuses(api) == {"site": "unmodified"}


def test_any_text_survives_the_store(api):
    text = "naïve 日本語 \0 %s \\x00"
    reply = api.admin.upload("caf%C3%A9%20%25%3F", site(extra=[doc("odd", {"text": text})]))
    assert by_name(api.admin.get(reply.headers["Location"]))["odd"]["data"] == {"text": text}
    assert statuses(api) == {"café %?": "created"}


@pytest.mark.parametrize(("level", "upload", "commit"), [("Warning", 201, 200), ("Error", 400, 400)])
def test_the_deployment_version_document_can_be_demanded(api_with, level, upload, commit):
    uploaded = api_with(deployment_version_create=level).admin.upload("site", site())
    admin = api_with(deployment_version_commit=level).admin
    admin.upload("site", site(), buffermode="replace")
    committed = admin.post("/commitconfigdocs")
    assert (uploaded.status_code, committed.status_code) == (upload, commit)
    for reply in uploaded, committed:
        assert ("DeploymentVersionMissing", level) in [(each["name"], each["level"]) for each in messages(reply)]
    version = doc("deployment-version", {}, "pegleg/DeploymentData/v1")
    admin.commit(site(extra=[version]))


def commit_with_drydock(api_with, answer):
    with json_server(lambda method, path, authorization, body: answer(api, body)) as url:
        api = api_with(simulator=None, provisioner="drydock", drydock={"url": url})
        api.admin.upload("site", site())
        return api, api.admin.post("/commitconfigdocs")


def test_a_back_end_fetches_the_design_during_the_commit_and_can_refuse_it(api_with):
    def answer(api, reference):
        assert "/revisions/1/rendered-documents?v=" in reference["href"]
        design = api.admin.get(reference["href"].removeprefix("deckhand+http://127.0.0.1:9000"))
        complaint = {"message": f"weak: {by_name(design)['password']['data']}", "error": True, "level": "Error"}
        return 400, {"status": "Failure", "details": {"messageList": [complaint]}}

    api, reply = commit_with_drydock(api_with, answer)
    assert reply.status_code == 400
    assert [(each["source"], each["message"]) for each in messages(reply) if each["error"]] == [
        ("Drydock", "weak: <redacted>")
    ]
    assert statuses(api) == {"site": "created"}


def test_a_back_end_that_fails_counts_as_an_error(api_with):
    _, reply = commit_with_drydock(api_with, lambda api, reference: (403, {"message": "not for you"}))
    assert (reply.status_code, reply.json()["details"]["errorCount"]) == (400, 1)
    assert "not for you" in reply.text


def test_documents_uploaded_during_the_check_are_not_committed_unchecked(api_with):
    def answer(api, reference):
        api.admin.upload("site", broken_site(), buffermode="replace")
        return 200, {"status": "Success", "details": {"messageList": []}}

    api, reply = commit_with_drydock(api_with, answer)
    assert (reply.status_code, reply.json()["message"]) == (409, "Blocked by another process")
    assert api.viewer.get("/configdocs/site?version=committed").status_code == 404
