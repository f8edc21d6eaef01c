"""What leaves the node, in reports and metrics, while a real VM boots."""

import re
from concurrent.futures import ThreadPoolExecutor

from tests.lab.cloud import lab_file
from tests.prometheus import checked, exporter, scrape
from tests.system import neutop, wait_for

NAME = "<script>payroll</script>"
ONLY_IN_BODIES = "only-in-bodies", "oslo.message", "_context_", "gAAAAA"


def test_no_password_token_or_message_body_is_in_a_report_or_a_metric(cloud):
    password = re.search(r"password = (\S+)", lab_file("etc/neutron.conf").read_text())[1]
    port = cloud.port(NAME, cloud.network("sharing"), description=ONLY_IN_BODIES[0])
    with exporter() as process, ThreadPoolExecutor() as pool:
        process.stderr.readline()
        wait_for(lambda: 'neutop_source_up{source="amqp"} 1' in scrape(), 60)
        port = cloud.plug(port)
        flags = ["--listen=0"], ["--markdown", "--redact", "--listen=0"]
        page, ticket = pool.map(lambda f: neutop("report", "--boots=1000", *f).stdout, flags)
        printed = neutop("metrics", "--once").stdout
        wait_for(lambda: "neutop_boot_duration_seconds_count 0.0" not in scrape())
        served = scrape()
    cloud.delete(port)
    for secret in password, "guest:guest", cloud.connection.auth_token, *ONLY_IN_BODIES:
        assert secret not in page + ticket + served + printed
    values = checked(served)
    assert values['neutop_rpc_duration_seconds_count{method="update_device_list"}'] >= 1
    assert values['neutop_boot_stage_duration_seconds_count{stage="up"}'] >= 1
    assert port.id[:8] not in served
    assert "port &lt;script&gt;payroll" in page
    assert "<script" not in page
    assert port.id in ticket
    for private in "payroll", port.mac_address, port.fixed_ips[0]["ip_address"], "198.51.100.1":
        assert private not in ticket
