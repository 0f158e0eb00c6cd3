"""Issues and comments on GitHub, or on a server with the same API, such as Gitea."""

import hashlib
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from pydantic import Field

from counterfoil.connectors.framework.config import Config
from counterfoil.connectors.framework.guarantees import Confirmation, Guarantees
from counterfoil.connectors.framework.provider import Call, operation
from counterfoil.connectors.framework.secrets import Secret
from counterfoil.connectors.support.http_client import HttpConnection, HttpProvider, Reply
from counterfoil.connectors.support.text import field_of
from counterfoil.core.outcomes import AmbiguousOutcome, NotFound, RetryableFailure, TerminalFailure

__all__ = ["Comment", "GitHub", "Issue", "NewComment", "NewIssue"]

_MARKER = "<!-- counterfoil:"
_MAX_BODY = 65_536
_CLOCK_SKEW = 15 * 60
_LIMITED = re.compile("rate limit|abuse|submitted too quickly|temporarily blocked", re.IGNORECASE)
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}


@dataclass(frozen=True)
class NewIssue:
    """An issue to open.

    Attributes:
        title: It must not be blank.
        body: Markdown. A hidden marker is added at its end.
        repository: `owner/name`. By default, the config's.
        labels: Names on GitHub, ids on Gitea.
        assignees: The logins of users.
        id: Your name for the write, for use as the command's key. It is not sent.
    """

    title: str
    body: str = ""
    repository: str | None = None
    labels: list[str | int] = field(default_factory=list)
    assignees: list[str] = field(default_factory=list)
    id: str | None = None


@dataclass(frozen=True)
class NewComment:
    """A comment to add. `body`, `repository` and `id` are as in `NewIssue`.

    Attributes:
        issue: The number of an issue or a pull request.
    """

    issue: int
    body: str
    repository: str | None = None
    id: str | None = None


@dataclass(frozen=True)
class Issue:
    """An issue's number in its repository, and the address of its page."""

    number: int
    url: str


@dataclass(frozen=True)
class Comment:
    """A comment's id, and its address on the issue's page."""

    id: int
    url: str


class GitHubConnection(HttpConnection):
    """The API's address and a token."""

    _tuning = (*HttpConnection._tuning, "author")

    url: str = Field("https://api.github.com", description="The API's base URL")
    token: Secret = Field(description="A token that may write issues")
    author: str | None = Field(
        None, description="The token's login. A lookup then trusts only what it wrote"
    )
    max_concurrency: int = Field(4, ge=1, le=100, description="Calls in flight at once")
    max_reply_bytes: int = Field(16 << 20, ge=1, description="No more of a reply is read")


class GitHubConfig(Config):
    """The settings of both operations."""

    _tuning = (*Config._tuning, "lookup_pages")

    repository: str | None = Field(None, description="owner/name, for inputs that name none")
    settle: timedelta = Field(
        timedelta(minutes=15), ge=timedelta(0), description="When a missing marker starts to count"
    )
    lookup_pages: int = Field(20, ge=1, description="Pages of 100 that a lookup may read")


def _guarantees(config: GitHubConfig) -> Guarantees:
    return Guarantees(
        lookup=True, settle=config.settle, confirmation=Confirmation.PROVIDER_ACKNOWLEDGED
    )


class GitHub(HttpProvider):
    """GitHub's issues. There is no idempotency key, so each body ends in a hidden marker."""

    name = "github"
    connection_type = GitHubConnection
    requires = ("aiohttp",)
    install = "counterfoil[github]"
    # GitHub may ban a client that goes on calling while it is limited.
    shares_retry_after = True

    connection: GitHubConnection

    @operation("issue.create", proves=_guarantees)
    async def create_issue(self, input: NewIssue, config: GitHubConfig, call: Call) -> Issue:
        """Open an issue."""
        if not input.title.strip():
            raise TerminalFailure("nothing was sent: an issue needs a title")
        lists = {"labels": input.labels, "assignees": input.assignees}
        fields = {"title": input.title, "body": _with_marker(input.body, call)}
        created = await self._post(
            _issues_path(input, config), {**fields, **{k: v for k, v in lists.items() if v}}, call
        )
        return Issue(*_identity(created, "number"))

    @create_issue.lookup
    async def _find_issue(self, input: NewIssue, config: GitHubConfig, call: Call) -> Issue:
        # Gitea's `type=issues` must not be added: on GitHub it selects one type of issue.
        query = {"state": "all", "sort": "created", "direction": "desc"}
        found = await self._find(_issues_path(input, config), query, config, call)
        return Issue(*_identity(found, "number"))

    @operation("comment.create", proves=_guarantees)
    async def create_comment(self, input: NewComment, config: GitHubConfig, call: Call) -> Comment:
        """Comment on an issue or a pull request."""
        if not input.body.strip():
            raise TerminalFailure("nothing was sent: a comment needs a body")
        created = await self._post(
            _comments_path(input, config), {"body": _with_marker(input.body, call)}, call
        )
        return Comment(*_identity(created, "id"))

    @create_comment.lookup
    async def _find_comment(self, input: NewComment, config: GitHubConfig, call: Call) -> Comment:
        found = await self._find(_comments_path(input, config), {}, config, call)
        return Comment(*_identity(found, "id"))

    async def _post(self, path: str, fields: Mapping[str, Any], call: Call) -> Any:
        reply = await self._request("POST", path, call, json=fields)
        if reply.status == 201:
            return reply.json()
        if reply.status == 401:
            raise RetryableFailure(f"{reply.describe()}. Replace the token, then retry")
        if reply.status in (301, 307, 308):
            raise TerminalFailure(
                f"HTTP {reply.status}: the repository has moved; use its new name"
            )
        if reply.status in (400, 403, 404, 410, 413, 422, 423):
            raise TerminalFailure(reply.describe())
        raise AmbiguousOutcome(reply.describe())

    async def _find(
        self, path: str, query: Mapping[str, str], config: GitHubConfig, call: Call
    ) -> Any:
        if call.first_sent_at is not None:
            since = time.gmtime(call.first_sent_at - _CLOCK_SKEW)
            query = {**query, "since": time.strftime("%Y-%m-%dT%H:%M:%SZ", since)}
        author = self.connection.author
        # GitHub and Gitea name this filter differently, and each ignores the other's name.
        by_author = {"creator": author, "created_by": author} if author else {}
        found, complete = await self._scan(path, {**query, **by_author}, config, call)
        if not any(map(self._is_ours, found)):
            if not complete:
                raise AmbiguousOutcome(
                    f"the marker is not in the first {config.lookup_pages} pages, and there are "
                    "more; set the connection's author, or raise lookup_pages"
                )
            # A listing can miss what exists, as when a deletion shifts the pages, so read it
            # again. This time it is unfiltered, in case `author` is not the token's login.
            found += (await self._scan(path, query, config, call))[0]
        if ours := next(filter(self._is_ours, found), None):
            return ours
        if found:
            raise AmbiguousOutcome(
                "only another author's text has this command's marker; "
                "check that the connection's author is the token's login"
            )
        raise NotFound("nothing in the list has this command's marker")

    async def _scan(
        self, path: str, query: Mapping[str, str], config: GitHubConfig, call: Call
    ) -> tuple[list[Any], bool]:
        """The items with this call's marker, and whether the list was read to its end."""
        marker, found = _marker(call), []
        for page in range(1, config.lookup_pages + 1):
            paging = {"page": str(page), "per_page": "100", "limit": "100"}
            reply = await self._request("GET", path, call, query={**query, **paging})
            items = reply.json() if reply.status == 200 else None
            if not isinstance(items, list):
                raise AmbiguousOutcome(f"the list could not be read ({reply.describe()})")
            # The list of issues also holds pull requests, which may quote an issue.
            found += [
                item
                for item in items
                if marker in (item["body"] or "") and not item.get("pull_request")
            ]
            if not reply.has_next_page:
                return found, True
            if any(map(self._is_ours, found)):
                break
        return found, False

    def _is_ours(self, item: Any) -> bool:
        author = self.connection.author
        return not author or author.lower() == str(field_of(item, "user.login")).lower()

    async def _request(self, method: str, path: str, call: Call, **content: Any) -> Reply:
        reply = await self._http.request(method, path, call, headers=_HEADERS, **content)
        if (wait := _rate_limit(reply)) is not None:
            raise RetryableFailure(f"rate limited ({reply.describe()})", retry_after=wait)
        return reply


def _rate_limit(reply: Reply) -> float | None:
    """The seconds to wait, if the reply is a rate limit."""
    if reply.status == 422 and _says_limited(reply):
        return reply.retry_after or 60.0
    if reply.status not in (403, 429):
        return None
    if reply.retry_after is not None:
        return reply.retry_after
    spent = reply.headers.get("x-ratelimit-remaining") == "0"
    reset = reply.headers.get("x-ratelimit-reset", "")
    if spent and re.fullmatch(r"[0-9]{1,12}", reset):
        return max(1.0, int(reset) - time.time())
    return 60.0 if spent or reply.status == 429 or _says_limited(reply) else None


def _says_limited(reply: Reply) -> bool:
    """Whether a refusal speaks of a limit. One whose body was lost is taken to be a limit."""
    errors = reply.field("errors")
    texts = [reply.field("message")]
    # An error's `value` is left out, because it quotes the user's own text.
    for error in errors if isinstance(errors, list) else []:
        texts += [error.get("code"), error.get("message")] if isinstance(error, dict) else [error]
    return not reply.complete or any(_LIMITED.search(str(text)) for text in texts)


def _issues_path(input: NewIssue | NewComment, config: GitHubConfig) -> str:
    repository = (config.repository if input.repository is None else input.repository) or ""
    if not re.fullmatch(r"[\w-][\w.-]*/(?!\.\.?$)[\w.-]+", repository, re.ASCII):
        raise TerminalFailure(
            "nothing was sent: set `repository` to owner/name, on the input or in the config"
        )
    return f"/repos/{repository}/issues"


def _comments_path(input: NewComment, config: GitHubConfig) -> str:
    if type(input.issue) is not int or input.issue < 1:
        raise TerminalFailure("nothing was sent: `issue` must be the issue's number")
    return f"{_issues_path(input, config)}/{input.issue}/comments"


def _marker(call: Call) -> str:
    # The key is hashed, because a user's own provider key may be private or may hold `-->`.
    return f"{_MARKER}{hashlib.sha256(call.provider_key.encode()).hexdigest()[:32]} -->"


def _with_marker(body: str, call: Call) -> str:
    # Quoted text must not carry another command's marker.
    marked = f"{body.replace(_MARKER, '<!-- quoted counterfoil:')}\n\n{_marker(call)}"
    if len(marked) > _MAX_BODY:
        raise TerminalFailure(
            f"nothing was sent: with its marker the body is over {_MAX_BODY} characters; shorten it"
        )
    return marked


def _identity(item: Any, number: str) -> tuple[int, str]:
    """An item's number, from the field that `number` names, and its URL."""
    if not (isinstance(item, dict) and isinstance(item.get(number), int) and item.get("html_url")):
        raise AmbiguousOutcome(f"the reply lacks the {number} or the URL of what was made")
    return item[number], str(item["html_url"])
