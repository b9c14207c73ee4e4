"""Which dataset a writer means by a name, from the documented rules and from nothing in the product."""

from tests.stories.estate import DBT, respelled, spelling_of

_OLD_WAREHOUSE = ("real", "upper")


class Meanings:
    """The meaning of names under one `Setup`, given the `live` datasets and the `described` ones among them.

    A route lists the names that a reference passes, from the one that was written to the one that is meant.
    """

    def __init__(self, setup, live, described, soft_deleted=()):
        self._setup, self._live, self._described = setup, live, described
        self._soft_deleted = soft_deleted
        self._merges = setup.stubs != "keep"

    def route(self, name, writer):
        if not spelling_of(name):
            return (name,)
        route = self._after_move(self._by_rules(name, writer))
        setup, spelling, old = self._setup, spelling_of(name), respelled(name, "real")
        is_always = setup.dev_rule == "always" and writer == DBT
        is_open = route[-1] not in self._described and (self._merges or name not in self._live)
        is_rewritten = {
            "short": setup.prefix_rule and is_open,
            "dev": route == (name,) and (is_always or (setup.dev_rule and writer == DBT and is_open)),
        }
        # A rule that leads to a table which has moved holds without the old table too.
        if is_rewritten.get(spelling) and len(moved := self._after_move((name, old))) > 2:
            return moved
        if is_always and route == (name,) and name in self._described and spelling in ("dev", "dev_short"):
            targets = self._casings(old if spelling == "dev" else respelled(name, "short"))
            return (name, found) if (found := _first(targets, self._soft_deleted)) else route
        return route

    def other_routes(self, name, writer):
        """The routes that are right too, where the documentation leaves a choice."""
        if not spelling_of(name):
            return []
        setup, route = self._setup, self._by_rules(name, writer)
        routes = []
        # `always` holds "if its target exists", and a target that is only a stub may or may not count.
        if setup.dev_rule == "always" and writer == DBT and spelling_of(name) == "dev":
            routes += [(name, each) for each in self._casings(respelled(name, "real")) if each in self._live]
            routes = [] if any(each[-1] in self._described for each in routes) else routes
        if setup.moved and respelled(name, setup.moved) in self._live - self._described:
            routes += [
                (*each, respelled(name, setup.moved))
                for each in [route, *routes]
                if spelling_of(each[-1]) in _OLD_WAREHOUSE
            ]
        return routes

    def routes_through_deleted(self, name, writer):
        """The routes that the name would take if a merged stub or a moved table were still there."""
        if not spelling_of(name):
            return []
        stub, old = respelled(name, "short"), respelled(name, "real")
        stubs = {stub} if self._merges and spelling_of(name) == "dev_short" else set()
        tables = {old} if self._setup.moved else set()
        routes = []
        for live, described in [(stubs, set()), (tables, tables), (stubs | tables, tables)]:
            if gone := (live - self._live) | (described - self._described):
                as_before = Meanings(self._setup, self._live | gone, self._described | (described & gone))
                route = as_before.route(name, writer)
                if route[-1] in self._live and gone.intersection(route[1:]):
                    routes.append(route)
        return routes

    def _by_rules(self, name, writer):
        setup, spelling = self._setup, spelling_of(name)
        rewritten = []
        if spelling == "short" and setup.prefix_rule:
            rewritten = self._casings(respelled(name, "real"))
        elif spelling in ("dev", "dev_short") and setup.dev_rule and writer == DBT:
            rewritten = self._casings(respelled(name, "real" if spelling == "dev" else "short"))
            if setup.dev_rule == "always" and (found := _first(rewritten, self._described)):
                return self._onward(name, found if self._merges else _first(rewritten, self._live), writer)
        if name in self._described or (name in self._live and not self._merges):
            return (name,)
        candidates = [*self._casings(name), *rewritten]
        found = (self._merges and _first(candidates, self._described)) or _first(candidates, self._live)
        return (name,) if found in (None, name) else self._onward(name, found, writer)

    def _onward(self, name, found, writer):
        return (name, *self._by_rules(found, writer))

    def _after_move(self, route):
        new = self._setup.moved and respelled(route[-1], self._setup.moved)
        if spelling_of(route[-1]) in _OLD_WAREHOUSE and new in self._described:
            return (*route, new)
        return route

    def _casings(self, name):
        """The name itself comes first."""
        other = {"real": "upper", "upper": "real"}.get(spelling_of(name))
        return [name, respelled(name, other)] if other else [name]


def ever_meant(name, writer, setups):
    """Whatever the name may have been healed to under these setups, whichever datasets existed."""
    spellings = {spelling_of(name)}
    if None in spellings:
        return {name}
    if writer == DBT and any(each.dev_rule for each in setups):
        spellings |= {{"dev": "real", "dev_short": "short"}.get(each, each) for each in spellings}
    if "short" in spellings and any(each.prefix_rule for each in setups):
        spellings.add("real")
    if spellings.intersection(_OLD_WAREHOUSE):
        spellings.update(_OLD_WAREHOUSE, [each.moved for each in setups if each.moved])
    return {respelled(name, each) for each in spellings}


def _first(names, among):
    return next((name for name in names if name in among), None)
