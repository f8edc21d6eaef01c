"""Finding things by a piece of their name."""

from neutop.node.engine.state import Node
from neutop.node.model.switch import Port
from neutop.node.views.search import search


def test_a_whole_word_comes_first_however_many_parts_match():
    node = Node()
    node.apply([*(Port(f"tap1{n}", "br-int") for n in range(600)), Port("tap1", "br-int")])
    assert search(node, "tap1")[0][1].label == "tap1"
