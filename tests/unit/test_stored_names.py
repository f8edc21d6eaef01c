"""Recordings name each kind of fact and each field, so those names are a released format."""

import json
from pathlib import Path

from neutop.node import model
from neutop.node.recording import codec

RELEASED = json.loads((Path(__file__).parents[1] / "samples/recording-v1-kinds.json").read_text())


def test_every_released_kind_keeps_its_name_and_its_fields():
    today = {name: set(codec.fields_of(kind)) for name, kind in codec.kinds().items()}
    lost = {name: set(fields.split()) - today.get(name, set()) for name, fields in RELEASED.items()}
    assert {name: fields for name, fields in lost.items() if fields} == {}


def test_no_two_kinds_share_a_stored_name():
    assert len(codec.kinds()) == len(model.STORED_NAMES)
