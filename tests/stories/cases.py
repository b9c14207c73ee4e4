"""What the tests of single cases are written against. They run on `Site`, and on a live DataHub."""

from tests.stories.estate import (
    Edge,
    Setup,
    aspect_name,
    chart,
    dataset,
    edges_in,
    entries,
    job,
    patch,
    whole,
)
from tests.support.aspect_schema import schema


def with_columns(*edges):
    """Each table edge, and the edge between the `id` columns of its ends."""
    return [each for edge in edges for each in (edge, edge._replace(column=True))]


class Case:
    """A few tables on a site. `tag` goes into their names, so that tests can share one DataHub.

    A site has `start`, `write`, `hard_delete`, `edit_in_ui`, `aspect`, `exists`, `step`, `rest`, `scan` and
    `undo_all`. `step` runs one part ahead of the others, which a live site cannot do and ignores.
    """

    def __init__(self, site, tag=""):
        self.site, self._tag = site, tag
        self.source, self.other_source, self.table = (self.name(each) for each in ("a", "b", "c"))
        self.stub = self.name("c", "short")
        self.job, self.chart = job(f"{tag}1"), chart(f"{tag}1")

    def name(self, table, spelling="real"):
        return dataset(f"{self._tag}{table}", spelling)

    def start(self, **setup):
        """Starts streamheal, or starts it again. `setup` has members of `Setup`."""
        chosen = Setup(**setup)
        self.site.start(chosen.settings(), chosen.replicas)

    def start_with_tables(self, **setup):
        self.start(**setup)
        self.describe(self.source, self.other_source, self.table)
        self.site.rest()

    def describe(self, *urns, via="rest"):
        for urn in urns:
            self.site.write(
                urn, "datasetProperties", {"description": "A table."}, writer="connector", via=via
            )
            self.site.write(urn, "schemaMetadata", schema("id"), writer="connector", via=via, same_run=True)

    def write(self, holder, *edges, writer="dbt", via="kafka"):
        self.site.write(holder, aspect_name(holder), whole(holder, edges), writer=writer, via=via)

    def patch(self, holder, *, add=(), remove=(), writer="dbt", via="kafka"):
        self.site.write(holder, aspect_name(holder), patch(holder, add, remove), writer=writer, via=via)

    def set_status(self, urn, *, removed, writer="dbt", via="kafka"):
        self.site.write(urn, "status", {"removed": removed}, writer=writer, via=via)

    def feed_stub(self):
        """dbt says that `source` feeds the stub. Gives the edges that are carried over to `table`."""
        self.write(self.stub, *with_columns(Edge(self.source, self.stub)))
        self.site.rest()
        carried = set(with_columns(Edge(self.source, self.table)))
        assert self.edges(self.table) == carried
        return carried

    def edges(self, holder):
        return edges_in(holder, self.site.aspect(holder, aspect_name(holder)))

    def entries(self, holder):
        return entries(holder, self.site.aspect(holder, aspect_name(holder)))

    def is_live(self, urn):
        return self.site.exists(urn) and not (self.site.aspect(urn, "status") or {}).get("removed")
