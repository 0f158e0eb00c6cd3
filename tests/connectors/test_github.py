import asyncio
import time
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from counterfoil import Backoff, CommandFailed, Effects
from counterfoil.connectors import Binding, Call
from counterfoil.connectors.github import NewComment, NewIssue
from counterfoil.core.outcomes import AmbiguousOutcome, NotFound, RetryableFailure, TerminalFailure
from counterfoil.testing import Fault, Subject, check_conformance
from tests.connectors.servers.gitea import USER, gitea_server
from tests.connectors.servers.github import github_stand_in

CALL = Call("report:A-1", "key-1")
OTHER = Call("report:A-2", "key-2")
ISSUE = NewIssue("Order A-1 is stuck", "Please look.")


@pytest.fixture(scope="module")
def gitea():
    with gitea_server() as server:
        yield server


@pytest.fixture
def repository(gitea, monkeypatch):
    monkeypatch.setenv("FORGE_TOKEN", gitea.token)
    return gitea.new_repository()


@pytest.fixture
async def github(monkeypatch):
    monkeypatch.setenv("FORGE_TOKEN", "t0ken")
    async with github_stand_in() as running:
        yield running


def bind(url, **connection):
    connection = {"url": url, "token": "env:FORGE_TOKEN", **connection}
    return Binding("forge", "github", connection=connection)


@asynccontextmanager
async def bound(url, repository="acme/shop", operation="issue.create", author=None, **config):
    binding = bind(url, author=author)
    async with binding.lifespan():
        yield binding.operation(operation, {"repository": repository, **config})


@pytest.mark.parametrize("kind", ["issue", "comment"])
async def test_it_conforms_on_gitea(gitea, repository, kind):
    gitea.api(f"/repos/{repository}/issues", {"title": "first"})

    def sample(marker):
        if kind == "issue":
            return NewIssue("title", marker, repository)
        return NewComment(1, marker, repository)

    def count(marker):
        made = gitea.issues(repository) if kind == "issue" else gitea.comments(repository, 1)
        return sum(marker in it["body"] for it in made)

    subject = Subject(
        upstream=("127.0.0.1", gitea.port),
        bind=lambda port: bind(f"http://127.0.0.1:{port}/api/v1").operation(f"{kind}.create"),
        sample=sample,
        writes=lambda marker: asyncio.to_thread(count, marker),
    )
    trials = await check_conformance(subject)
    assert trials[Fault.REFUSE].state == "FAILED_RETRYABLE"


async def test_a_closed_issue_is_found_on_a_later_page(gitea, repository):
    label = gitea.api(f"/repos/{repository}/labels", {"name": "ops", "color": "#ff0000"})["id"]
    issue = NewIssue('É "x" & <b>', "a\nb", labels=[label], assignees=[USER])
    async with bound(gitea.url, repository, author=USER) as create:
        made = await create.send(issue, CALL)
        stored = gitea.api(f"/repos/{repository}/issues/1", {"state": "closed"}, "PATCH")
        for _ in range(4):
            gitea.api(f"/repos/{repository}/issues", {"title": "later"})
        assert await create.look_up(issue, CALL) == made
        with pytest.raises(NotFound):
            await create.look_up(issue, OTHER)
    assert (made.number, made.url, stored["title"]) == (1, stored["html_url"], issue.title)
    assert stored["body"].startswith("a\nb\n\n<!-- counterfoil:")
    assert (stored["labels"][0]["name"], stored["assignee"]["login"]) == ("ops", USER)


@pytest.mark.parametrize(
    ("operation", "value"), [("issue.create", ISSUE), ("comment.create", NewComment(1, "hello"))]
)
async def test_a_lookup_reads_back_only_to_the_first_attempt(gitea, repository, operation, value):
    gitea.api(f"/repos/{repository}/issues", {"title": "first"})
    async with bound(gitea.url, repository, operation) as create:
        made = await create.send(value, CALL)
        skewed = replace(CALL, first_sent_at=time.time() + 600)
        assert await create.look_up(value, skewed) == made
        with pytest.raises(NotFound):
            await create.look_up(value, replace(CALL, first_sent_at=time.time() + 3600))


async def test_a_wrong_repository_is_terminal_but_not_a_token(gitea, repository, monkeypatch):
    async with bound(gitea.url, f"{repository}-gone", "comment.create") as comment:
        with pytest.raises(TerminalFailure, match="404"):
            await comment.send(NewComment(9, "hello"), CALL)
        monkeypatch.setenv("FORGE_TOKEN", "0" * 40)
        with pytest.raises(RetryableFailure, match="Replace the token"):
            await comment.send(NewComment(9, "hello"), CALL)


@pytest.mark.parametrize(
    ("status", "headers", "message", "wait"),
    [
        (403, {"retry-after": "120", "x-ratelimit-remaining": "0"}, "", 120),
        (429, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "+900"}, "", 900),
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "soon"}, "", 60),
        (403, {"x-ratelimit-remaining": "9", "x-ratelimit-reset": "+900"}, "Rate limit hit", 60),
        (429, {}, "", 60),
        (403, {}, "You have triggered an abuse detection mechanism", 60),
        (422, {}, {"errors": [{"code": "custom", "message": "was submitted too quickly"}]}, 60),
        (422, {}, {"errors": ["was submitted too quickly"]}, 60),
        (422, {"retry-after": "90"}, {"errors": [{"code": "abuse"}]}, 90),
    ],
)
async def test_a_rate_limit_names_its_wait_and_pauses_the_binding(
    github, sqlite_url, status, headers, message, wait
):
    start = time.time()
    headers = {name: text.replace("+900", str(int(start) + 900)) for name, text in headers.items()}
    github.answers = [(status, headers, message)]
    config = {"repository": "acme/shop"}
    create = bind(github.url).command(
        "report", "issue.create", key="title", config=config, retry=Backoff()
    )
    async with Effects(sqlite_url) as effects:
        for title, cause in (("first", "rate limited"), ("second", "asked for a wait")):
            with pytest.raises(CommandFailed, match=cause) as limited:
                await effects.run(create, replace(ISSUE, title=title))
            assert wait - (time.time() - start) - 1 <= limited.value.retry_in <= wait + 0.1
    assert len(github.requests) == 1


async def test_calls_go_on_once_the_limit_ends(github):
    github.answers = [(429, {"retry-after": "0"}, "")]
    async with bound(github.url) as create:
        with pytest.raises(RetryableFailure):
            await create.send(ISSUE, CALL)
        assert (await create.send(ISSUE, CALL)).number == 1


@pytest.mark.parametrize(
    ("status", "outcome"),
    [
        (307, TerminalFailure),
        (403, TerminalFailure),
        (410, TerminalFailure),
        (422, TerminalFailure),
        (201, AmbiguousOutcome),  # with a body that names no issue
        (303, AmbiguousOutcome),
        (500, AmbiguousOutcome),
        (502, AmbiguousOutcome),
    ],
)
async def test_any_other_answer_ends_the_call_after_one_request(github, status, outcome):
    github.answers = [(status, {"Location": "/elsewhere", "x-ratelimit-remaining": "9"}, "no")]
    async with bound(github.url) as create:
        with pytest.raises(outcome):
            await create.send(ISSUE, CALL)
    assert github.requests == [("POST", "/repos/acme/shop/issues")]


@pytest.mark.parametrize(
    ("operation", "value", "cause"),
    [
        ("issue.create", NewIssue(" "), "needs a title"),
        ("issue.create", NewIssue("t", "x" * 65_536), "shorten it"),
        ("issue.create", NewIssue("t", repository="acme/.."), "owner/name"),
        ("issue.create", NewIssue("t", repository="acme/shop?x=1"), "owner/name"),
        ("issue.create", NewIssue("t", repository="acme/shop/pulls"), "owner/name"),
        ("comment.create", NewComment("1/../2", "x"), "number"),
        ("comment.create", NewComment(1, ""), "needs a body"),
    ],
)
async def test_bad_input_is_refused_unsent(github, operation, value, cause):
    async with bound(github.url, operation=operation) as create:
        with pytest.raises(TerminalFailure, match=cause):
            await create.send(value, CALL)
    assert github.requests == []


async def test_a_lookup_looks_again_when_a_listing_misses(github):
    async with bound(github.url) as create:
        made = await create.send(ISSUE, CALL)
        github.blind_listings = 1
        assert await create.look_up(ISSUE, CALL) == made


async def test_a_list_that_is_unread_or_too_long_proves_nothing(github):
    async with bound(github.url, lookup_pages=1) as create:
        github.answers = [(404, {}, "Not Found")]
        with pytest.raises(AmbiguousOutcome, match="could not be read"):
            await create.look_up(ISSUE, CALL)
        for _ in range(101):
            github.add(None)
        with pytest.raises(AmbiguousOutcome, match="raise lookup_pages"):
            await create.look_up(ISSUE, CALL)


async def test_a_copied_marker_is_not_taken_for_the_write(github):
    async with bound(github.url, author="Robot") as create:
        made = await create.send(ISSUE, CALL)
        original = github.items[0]["body"]
        await create.send(NewIssue("A quote", original), OTHER)
        github.add(original, author="someone-else")
        assert await create.look_up(ISSUE, CALL) == made


async def test_a_refusal_that_quotes_the_users_text_is_not_taken_for_a_limit(github):
    github.answers = [(422, {}, {"errors": [{"code": "invalid", "value": "rate limit"}]})]
    async with bound(github.url) as create:
        with pytest.raises(TerminalFailure):
            await create.send(ISSUE, CALL)


async def test_a_lookup_finds_an_issue_of_any_type_and_skips_pull_requests(github):
    async with bound(github.url) as create:
        made = await create.send(ISSUE, CALL)
        github.items[0]["type"] = "Bug"
        github.add(github.items[0]["body"], pull_request={"url": "elsewhere"})
        assert await create.look_up(ISSUE, CALL) == made


async def test_a_wrong_author_does_not_prove_that_the_issue_is_missing(github):
    async with bound(github.url, author="robbot") as create:
        await create.send(ISSUE, CALL)
        with pytest.raises(AmbiguousOutcome, match="the token's login"):
            await create.look_up(ISSUE, CALL)


async def test_an_author_lets_a_lookup_pass_over_a_long_list(github):
    async with bound(github.url, author="robot", lookup_pages=1) as create:
        made = await create.send(ISSUE, CALL)
        for _ in range(101):
            github.add(None, author="someone-else")
        assert await create.look_up(ISSUE, CALL) == made
        with pytest.raises(NotFound):
            await create.look_up(ISSUE, OTHER)
