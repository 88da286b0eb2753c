"""A site's accounts and users, as a tree of queues."""

from collections.abc import Iterable
from decimal import Decimal
from typing import Any, TypeVar

from schedlet.cluster.arguments import COUNT_MAX, count, text
from schedlet.cluster.cluster import Cluster
from schedlet.errors import InputError, did_you_mean
from schedlet.slurm.records import ROOT, Account, Partition, Qos, User
from schedlet.slurm.values import number

Association = Account | User
_Named = TypeVar("_Named", Account, Partition, Qos)


class MissingError(InputError):
    """A name that the site does not have."""


def by_name(kind: type[_Named], records: Iterable[_Named]) -> dict[str, _Named]:
    found: dict[str, _Named] = {}
    for record in records:
        if not isinstance(record, kind):
            raise InputError(f"expected {kind.__name__}, not {record!r}")
        if found.setdefault(text("a name", record.name), record) is not record:
            raise InputError(f"{title(record)} is given twice")
    return found


def find(noun: str, name: str, records: dict[str, _Named]) -> _Named:
    """As in Slurm, case matters in a partition's name, and not in an account's or a QOS's."""
    if name in records:
        return records[name]
    for known, record in records.items():
        if known.lower() == str(name).lower() and not isinstance(record, Partition):
            return record
    raise MissingError(f"the site has no {noun} {name!r}.{did_you_mean(str(name), records)}")


def title(record: Association | Partition | Qos) -> str:
    """What messages and the names of limits call it."""
    if isinstance(record, User):
        return "user " + "/".join(filter(None, [record.account, record.name, record.partition]))
    return f"{'QOS' if isinstance(record, Qos) else type(record).__name__.lower()} {record.name}"


def queue_name(own: Association) -> str:
    """The user root is the default queue, whose name no account may then have."""
    if isinstance(own, Account):
        return "default (account)" if own.name == "default" else own.name
    name = title(own).removeprefix("user ")
    return "default" if name == f"{ROOT}/{ROOT}" else name


class Accounts:
    def __init__(self, accounts: Iterable[Account], users: Iterable[User]) -> None:
        self.accounts = {ROOT: Account(ROOT)} | by_name(Account, accounts)
        self.users: dict[tuple[str, str, str | None], User] = {}
        self.default_accounts: dict[str, str] = {}
        for user in users:
            if not isinstance(user, User):
                raise InputError(f"expected User, not {user!r}")
            key = (text("a user's name", user.name), str(user.account).lower(), user.partition)
            if self.users.setdefault(key, user) is not user:
                raise InputError(f"{title(user)} is given twice")
            first = self.default_accounts.get(user.name, user.account)
            self.default_accounts[user.name] = user.default_account or first
            number(f"the usage of {title(user)}", user.usage, 1e90)
        every: list[Association] = [*self.accounts.values(), *self.users.values()]
        for own in every:
            self.path(own)
            if own.shares != "parent":
                count(f"the shares of {title(own)}", own.shares)
        given = [count(f"the priority of {title(it)}", it.priority or 0) for it in every]
        self.priority_max = max(given)
        # A weight is smaller than shares can be, and only the ratios count.
        most = max(it.shares for it in [Account(""), *every] if it.shares != "parent")
        self._shares_per_weight = 1000 if most > COUNT_MAX // 1000 else 1

    def path(self, own: Association) -> list[Association]:
        """It and the accounts above it, up to the root."""
        path = [own]
        while (last := path[-1]) is not self.accounts[ROOT]:
            above = last.account if isinstance(last, User) else last.parent
            path.append(find("account", above, self.accounts))
            if len(path) > len(self.accounts) + 1:
                raise InputError(f"{title(path[-1])} is beneath itself")
        return path

    def inherited(self, user: User, field: str) -> Any:
        given = (getattr(own, field) for own in self.path(user))
        return next((value for value in given if value is not None), None)

    def association(self, user: str, account: str | None, partition: str) -> User:
        if user not in self.default_accounts:
            hint = did_you_mean(str(user), self.default_accounts)
            raise MissingError(f"the site has no user {user!r}.{hint}")
        account = account or self.default_accounts[user]
        own = user, str(account).lower()
        found = self.users.get((*own, partition)) or self.users.get((*own, None))
        if found is None:
            raise MissingError(
                f"user {user!r} has no association with account {account!r} for {partition!r}."
            )
        return found

    def add_to(self, cluster: Cluster) -> None:
        # Fair Tree breaks ties by the order of adding, so all come first and move later.
        accounts = [it for it in self.accounts.values() if it.name != ROOT]
        for account in accounts:
            cluster.add_queue(queue_name(account), is_account=True, **self._shares(account))
        for account in accounts:
            cluster.update_queue(queue_name(account), parent=self._parent(account.parent))
        cluster.update_queue("default", **self._shares(User(ROOT, ROOT)))
        for user in self.users.values():
            put = cluster.update_queue if queue_name(user) == "default" else cluster.add_queue
            put(queue_name(user), parent=self._parent(user.account), **self._shares(user))
            cluster.set_usage(queue_name(user), user.usage)

    def _parent(self, account: str) -> str | None:
        parent = find("account", account, self.accounts)
        return None if parent.name == ROOT else queue_name(parent)

    def _shares(self, own: Association) -> dict[str, Any]:
        if own.shares == "parent":
            return {"shares_parent": True}
        return {"weight": Decimal(int(own.shares)) / self._shares_per_weight}
