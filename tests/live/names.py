"""Names that belong to one test alone, so that tests can share a DataHub with its users and each other."""

import random
import re
import string

_DATASET = re.compile(r"(urn:li:dataset:\(urn:li:dataPlatform:([^,]+),)([^,]+)(?=,)")
_OTHER_ID = re.compile(
    r"urn:li:(?:(?:chart|dashboard|dataFlow):\([^,]+,|(?:container|query|assertion|dataProcessInstance):)"
)
_PATH_PLATFORMS = ("s3", "gcs", "abs", "hdfs", "file")


class OwnNames:
    """Puts a random tag in URNs, where it leaves their likeness as it was.

    That is before a table's own name, in that name's case, or before a path's bucket. So
    `DB.SALES.ORDERS` and `sales.orders` become `DB.SALES.QZKFJD_ORDERS` and `sales.qzkfjd_orders`.
    """

    def __init__(self):
        self.tag = "".join(random.SystemRandom().choices(string.ascii_lowercase, k=6)) + "_"

    def dataset(self, short, env="PROD"):
        """The URN for `platform:name`."""
        platform, name = short.split(":", 1)
        return self.tagged(f"urn:li:dataset:(urn:li:dataPlatform:{platform},{name},{env})")

    def chart(self, name):
        return self.tagged(f"urn:li:chart:(looker,{name})")

    def job(self, name):
        return self.tagged(f"urn:li:dataJob:(urn:li:dataFlow:(airflow,nightly,PROD),{name})")

    def tagged(self, text):
        """The text, such as a whole metadata file, with the tag in each URN."""
        text = _DATASET.sub(lambda found: found[1] + self.tagged_name(found[3], found[2]), text)
        return _OTHER_ID.sub(lambda found: found[0] + self.tag, text)

    def tagged_name(self, name, platform=None):
        start = 0 if platform in _PATH_PLATFORMS else name.rfind(".") + 1
        tag = self.tag.upper() if name[start:].isupper() else self.tag
        return name[:start] + tag + name[start:]

    def untagged(self, text):
        return re.sub(self.tag, "", text, flags=re.IGNORECASE)

    def owns(self, urn):
        return self.tag in urn.lower()
