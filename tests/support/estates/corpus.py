"""Reads an estate of the corpus, and its truth, in the form that the scorer takes."""

import json
import re
from dataclasses import dataclass


@dataclass
class CorpusEstate:
    """Its members mean what those of a made-up estate do."""

    items: list
    truth: dict
    undecidable: set
    described: set


def with_plain_paths(text):
    """A v2 field path and its plain form name one column."""
    return json.loads(re.sub(r"\[(version|type|key)=[^]]*]\.", "", text))


def corpus_estate(files):
    """Their folder's truth.json has null for a name that stands for nothing in the catalog."""
    truth = with_plain_paths(files[0].with_name("truth.json").read_text())
    meanings = truth["datasets"] | truth["columns"]
    return CorpusEstate(
        [item for path in files for item in with_plain_paths(path.read_text())],
        {name: real for name, real in meanings.items() if real not in (None, name)},
        {*truth["ambiguous"], *(name for name, real in meanings.items() if real is None)},
        set(truth["datasets"].values()),
    )
