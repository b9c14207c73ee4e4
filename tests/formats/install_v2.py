"""What producers had written, and the settings, when install.v2.jsonl was recorded from release 0.2."""

from tests.support.metadata import VIEW, ds
from tests.support.stubs import described, feeds, patch_feeds, shows

LEADS, RETIRED = ds("oracle:crm.leads"), ds("oracle:pdb1.crm.leads")
DEALS, TAGGED = ds("oracle:crm.deals"), ds("oracle:pdb1.crm.deals")
A, B, C, OWN = (ds(f"kafka:{name}") for name in ("a", "b", "c", "own"))
REAL, BROKEN = ds("snowflake:db.s.t"), ds("snowflake:DB.S.T")
WAITING, UNDONE = ds("looker:waiting"), ds("looker:undone")
HEAL = {"stubs": "retire", "rewrites": [{"name": "no-pdb", "match": r"^pdb1\.", "replace": ""}]}

BY_REST = [
    *described(LEADS),
    *described(DEALS),
    *described(REAL),
    (TAGGED, "globalTags", {"tags": [{"tag": "urn:li:tag:pii"}]}),
    *feeds(VIEW, BROKEN),
]
BY_KAFKA = [
    *feeds(LEADS, OWN),
    *feeds(RETIRED, A),
    *feeds(TAGGED, A, B),
    *patch_feeds(TAGGED, C),
    *shows("c", RETIRED, TAGGED),
    *feeds(UNDONE, BROKEN),
    *feeds(WAITING, ds("snowflake:LATER")),
]
