"""acryl-datahub's own lineage processor, with its catalog in memory."""

from collections import defaultdict
from types import SimpleNamespace
from unittest.mock import MagicMock

from datahub.emitter.mcp import MetadataChangeProposalWrapper
from datahub.emitter.serialization_helper import post_json_transform, pre_json_transform
from datahub.ingestion.workunit_processors.auto_resolve_lineage_urns import AutoResolveLineageUrnsProcessor
from datahub.metadata.schema_classes import ASPECT_NAME_MAP, SchemaMetadataClass
from datahub.utilities.urn_aliases.resolver import lowercased_urn

from tests.support.metadata import schema

ASPECTS = ("upstreamLineage", "dataJobInputOutput", "chartInfo", "dashboardInfo")


def typed(name, aspect):
    return ASPECT_NAME_MAP[name].from_obj(post_json_transform(aspect))


def canonical(name, aspect):
    """With DataHub's defaults filled in, so that two aspects can be compared."""
    return pre_json_transform(typed(name, aspect).to_obj())


class _Graph:
    def __init__(self, datasets):
        self._columns = datasets
        self._casings = defaultdict(list)
        for urn in datasets:
            self._casings[lowercased_urn(urn)].append(urn)

    def get_dataset_urns_ignoring_case(self, key):
        return list(self._casings.get(key, ()))

    def get_aspect(self, entity_urn, aspect_type):
        assert aspect_type is SchemaMetadataClass
        columns = self._columns.get(entity_urn)
        return typed("schemaMetadata", schema(*columns)) if columns else None

    def get_urns_by_filter(self, **_):
        return ()

    _bulk_fetch_schema_info_by_filter = get_urns_by_filter


class Oracle:
    """`datasets` maps each URN to its columns."""

    def __init__(self, datasets, platforms=()):
        config = SimpleNamespace(
            upstream_platforms=[
                SimpleNamespace(platform=p, platform_instance=None, env="PROD") for p in platforms
            ],
            resolve_all_platforms=not platforms,
        )
        pipeline = SimpleNamespace(
            graph=_Graph(datasets), flags=SimpleNamespace(auto_resolve_lineage_urns=config)
        )
        context = SimpleNamespace(pipeline_context=pipeline, source_report=MagicMock())
        self.processor = AutoResolveLineageUrnsProcessor.create(context)

    def heal(self, entity, name, aspect):
        proposal = MetadataChangeProposalWrapper(entityUrn=entity, aspect=typed(name, aspect))
        (unit,) = self.processor.process([proposal.as_workunit()])
        assert self.processor.report.num_exceptions == self.processor.report.num_schema_fetches_failed == 0
        return pre_json_transform(unit.metadata.aspect.to_obj())
