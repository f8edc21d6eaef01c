"""What is refused before any cloud is asked."""

import pytest

from tests.system import neutop


@pytest.mark.parametrize(
    ("arguments", "faults"),
    [
        ("add t", ["give one of"]),
        ("add t --count 0 --network n --vlans 9-1", ["--count: '0'", "write 1-9"]),
        ("add t --count 2 --network n --vlans 4090-4095", ["VLAN 4095 is out of range"]),
        ("add t --count 2 --cidr 10.0.0.1/8 --batch-size x", ["not a network", "auto or a number"]),
        ("add t --count 2 --cidr 10.0.0.0/29", ["smaller than one /28"]),
        ("add t --file /nonexistent.csv", ["cannot read /nonexistent.csv"]),
        ("remove t", ["say which to remove"]),
        ("remove t --all --count 3", ["does not take --count"]),
        ("recover t --rpc-timeout nan", ["--rpc-timeout takes seconds"]),
    ],
)
def test_bad_options_are_named_together(arguments, faults):
    said = neutop("subports", *arguments.split(), "--no-api", expect=2).stderr
    assert all(fault in said for fault in faults), said


def test_faults_in_a_file_are_reported_even_with_no_cloud():
    arguments = "subports", "add", "t", "--file", "-", "--no-api"
    said = neutop(*arguments, stdin="port,vlan\na,0\nb,4095", expect=2).stderr
    assert "standard input, line 2: VLAN 0" in said and "line 3: VLAN 4095" in said
    assert "--no-api" in neutop(*arguments, stdin="port,vlan\na,1", expect=3).stderr


def test_standard_input_has_the_limit_of_a_file():
    text = "port,vlan\ndb-1,5\n" + "#" * (2 << 20)
    said = neutop("subports", "add", "gw", "--file", "-", stdin=text, expect=2).stderr
    assert "standard input is over the limit of 2 MB" in said
