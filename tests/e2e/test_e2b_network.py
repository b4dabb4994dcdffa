"""E2B's network settings, as a sandbox meets them in a world of its own."""

import pytest

from callers import Tenant
from e2b_control import Control
from egress import Web
from world import OTHER_PUBLIC, PRIVATE, PUBLIC

ALL = "0.0.0.0/0"
HOSTS = {"a.test": PUBLIC, "b.test": OTHER_PUBLIC, "private.test": PRIVATE}
INTERNET = {"a.test", "b.test", OTHER_PUBLIC}


@pytest.fixture(scope="module")
def net(world):
    world.names.update({name: [address] for name, address in HOSTS.items()})
    return world.daemon(), world.serve(Web)


def reached(sandbox, port):
    def reaches(host):
        return " 200 " in sandbox.session.exec(
            f"exec 3<>/dev/tcp/{host}/{port} && "
            f"printf 'GET / HTTP/1.1\\r\\nHost: {host}\\r\\n\\r\\n' >&3 && head -n 1 <&3")["stdout"]
    return set(filter(reaches, [*HOSTS, OTHER_PUBLIC]))


@pytest.mark.parametrize("internet, network, wanted", [
    (None, {}, INTERNET),
    (False, {}, set()),
    (None, {"denyOut": [ALL]}, set()),
    (None, {"denyOut": [ALL], "allowOut": ["a.test"]}, {"a.test"}),
    (False, {"allowOut": [OTHER_PUBLIC]}, {OTHER_PUBLIC}),
    (None, {"denyOut": [ALL], "allowOut": [ALL]}, INTERNET),
])
def test_what_is_asked_is_enforced(net, internet, network, wanted):
    daemon, port = net
    control = Control(daemon.api)
    made = control.create(allow_internet_access=internet, network=network)
    changed = control.create(network={"denyOut": [ALL], "allowOut": ["b.test"]})
    changed.call("PUT", "/network", {"allow_internet_access": internet, **network}).ok(204)
    assert [reached(made, port), reached(changed, port)] == [wanted, wanted]


def test_a_private_address_needs_the_templates_leave(net):
    control = Control(Tenant(net[0].api).agent)
    control.try_create(network={"allowOut": [PRIVATE]}).refusal(403)
    control.create().call("PUT", "/network", {"allowOut": [PRIVATE]}).refusal(403)
