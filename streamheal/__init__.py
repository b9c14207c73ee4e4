"""Makes DataHub lineage point at the datasets and columns that really exist."""

import os

# acryl-datahub reads this when it is first imported, and reports usage unless told not to.
os.environ.setdefault("DATAHUB_TELEMETRY_ENABLED", "false")
