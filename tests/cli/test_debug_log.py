"""--debug-log as a whole. Each client's own lines are tested beside that client."""

import stat

from tests.system import neutop


def test_it_says_what_was_tried_for_a_source_that_is_missing(tmp_path):
    log = tmp_path / "debug.log"
    neutop("show", "ports", "--debug-log", log, expect=3)
    assert "ovsdb: absent" in log.read_text()
    assert "/run/openvswitch/db.sock" in log.read_text()
    assert stat.S_IMODE(log.stat().st_mode) == 0o600


def test_it_changes_no_output_and_keeps_earlier_lines(ovs, tmp_path):
    log = tmp_path / "debug.log"
    log.write_text("earlier\n")
    plain, logged = neutop("show", "bridges"), neutop("show", "bridges", "--debug-log", log)
    assert (logged.stdout, logged.stderr) == (plain.stdout, plain.stderr)
    first, *added = log.read_text().splitlines()
    assert first == "earlier"
    assert any("ovsdb: live" in line for line in added)


def test_no_password_of_the_config_or_the_environment_reaches_it(ovs, tmp_path, monkeypatch):
    log, config = tmp_path / "debug.log", tmp_path / "neutron.conf"
    config.write_text("[DEFAULT]\ntransport_url = rabbit://neutron:s3cret-amqp@127.0.0.1:5672/\n")
    login = {"AUTH_URL": "http://127.0.0.1:1/v3", "USERNAME": "admin", "PASSWORD": "s3cret-api"}
    for name, value in login.items():
        monkeypatch.setenv(f"OS_{name}", value)
    neutop("show", "sources", "--config-file", config, "--debug-log", log)
    assert "127.0.0.1:1" in log.read_text()
    assert "s3cret" not in log.read_text()


def test_a_full_disk_does_not_disturb_the_command(ovs):
    done = neutop("show", "bridges", "--debug-log", "/dev/full")
    assert "br-int" in done.stdout
    assert done.stderr == ""


def test_a_path_that_cannot_be_written_is_bad_input(tmp_path):
    done = neutop("show", "ports", "--debug-log", tmp_path / "missing/debug.log", expect=2)
    assert "No such file or directory; name another file" in done.stderr
