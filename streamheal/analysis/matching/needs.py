"""Which built-in rules and scopes it takes to heal the names that stand, or may stand, for real tables."""

from collections import Counter
from itertools import chain

from streamheal.analysis.inventory import Inventory
from streamheal.analysis.matching.model import Evidence
from streamheal.analysis.mentions import Mentions, Scope
from streamheal.names.rules import RULES
from streamheal.resolve.column_rules import find_column
from streamheal.resolve.results import Reason

MIN_RESPELLED_COLUMNS = 3
"""One `customer_id` beside a `CustomerId` may be a column that was dropped."""


def needs(evidence: Evidence, inventory: Inventory, mentions: Mentions) -> Counter[str]:
    """How many tables and columns need each."""
    found: Counter[str] = Counter()
    scopes: Counter[int] = Counter()
    for label, n in Counter(each.rule for each in evidence.respelled.values()).items():
        found.update({rule: n for rule in label.split("+") if rule in RULES and rule != "twins"})
    for correction in chain(evidence.corrections, *(each.alternatives for each in evidence.questions)):
        found.update(dict.fromkeys({"case", *correction.rules}, len(correction.targets)))
    wrong = evidence.meant.keys() | evidence.undecided  # so that an alternative works once it is chosen
    # Unless it is merged, a stub in another casing takes a name before any rewrite does.
    rewritten = {name.lower() for each in evidence.corrections for name in each.targets}
    found["stubs"] = sum(stub in wrong or stub.lower() in rewritten for stub in inventory.stubs)
    for names in mentions.doubtful.values():
        scopes.update(mention.scopes for name, mention in names.items() if name in wrong)
    respelled: Counter[int] = Counter()
    for table, columns in mentions.columns.items():
        real = evidence.meant.get(table, table)
        schema = inventory.schema(real)
        for path, where in columns.items():
            column = find_column(schema, path, RULES, real) if schema else Reason.NO_COLUMN
            if not isinstance(column, Reason) and column.rules:
                (respelled if "column_spelling" in column.rules else scopes)[where] += 1
                found.update(set(column.rules) - {"column_spelling"})
    # A SQL parser names the target of an INSERT after what is selected, so downstream columns prove nothing.
    if sum(n for where, n in respelled.items() if not where & Scope.DOWNSTREAM) >= MIN_RESPELLED_COLUMNS:
        found["column_spelling"] = respelled.total()
        scopes += respelled
    for name, scope in Scope.__members__.items():
        found[name.lower()] = sum(n for where, n in scopes.items() if where & scope)
    return +found
