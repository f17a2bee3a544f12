"""Reaching hosts over SSH, against real sshd: who carries the connection, and which hosts are refused."""

import os
import shutil
import signal
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import need_program, wait_until
from harness.cluster import make_key
from harness.programs import BUILD

LIBRARY, PROGRAM = "libssh2", "ssh"


class Outcome(NamedTuple):
    exit_code: int
    failure: str
    errors: str


class Site:
    """Test hosts, alice's ssh files, and an `ssh` on her PATH that records its calls."""

    def __init__(self, hosts, driver):
        self.hosts, self.driver, self.folder = hosts, driver, hosts.alice.home / ".ssh"
        self.calls = hosts.write("ssh-calls", "")
        spy = hosts.write("spy/ssh", f'#!/bin/sh\necho "$*" >>{self.calls}\nexec /usr/bin/ssh "$@"\n')
        hosts.head.env["PATH"] = f"{spy.parent}:{hosts.head.env['PATH']}"

    def write(self, name, text):
        return self.hosts.alice.write(self.folder / name, text, 0o600)

    def new_key(self, name, kind="ed25519", passphrase=""):
        for old in self.folder.glob(f"{name}*"):
            old.unlink()
        public = make_key(self.folder / name, kind, passphrase)
        os.chown(self.folder / name, self.hosts.alice.uid, -1)
        return public

    def use_only_key(self, name, kind="ed25519", passphrase=""):
        (self.folder / "id_ed25519").unlink()
        self.write("authorized_keys", self.new_key(name, kind, passphrase) + "\n")

    def start_agent(self):
        socket = self.hosts.head.env["SSH_AUTH_SOCK"] = self.hosts.work / "agent"
        agent = self.hosts.head.start(["ssh-agent", "-D", "-a", socket])
        wait_until(lambda: agent.stdout)
        return agent

    def start(self, destinations, *command, **options):
        return self.hosts.head.start([self.driver, destinations, *command], **options)

    def run(self, destinations, *command, **options):
        return outcomes(self.start(destinations, *command, **options))

    def carrier(self):
        return PROGRAM if "BatchMode" in self.calls.read_text() else LIBRARY

    def assert_reaches(self, destination, carrier, host="node1", user="alice"):
        [outcome] = self.run(destination, "sh", "-c", "echo $(id -un) $(hostname) $(cat) >&2", input="secret")
        assert outcome.failure == ""
        assert (outcome.exit_code, outcome.errors.splitlines()[-1]) == (0, f"{user} {host} secret")
        assert self.carrier() == carrier
        assert "secret" not in self.calls.read_text()

    def refusal(self, destination="node1"):
        [outcome] = self.run(destination, "touch", self.hosts.work / "ran")
        assert not (self.hosts.work / "ran").exists()
        return outcome.failure


def outcomes(running):
    records = [record.split("\t", 3) for record in running.wait(check=True).stdout.split("\0")[:-1]]
    return [Outcome(int(code), failure, errors) for _, code, failure, errors in records]


@pytest.fixture(scope="module")
def driver(session_folder):
    return Path(shutil.copy(BUILD / "tests/ssh-driver", session_folder))


@pytest.fixture
def site(cluster, driver):
    return Site(cluster(1), driver)


@pytest.fixture(params=[LIBRARY, PROGRAM])
def either(site, request):
    """The site, once for each way of connecting."""
    if request.param == PROGRAM:
        site.write("config", "ConnectionAttempts 2\nKexAlgorithms curve25519-sha256\n")
    yield site
    assert site.carrier() == request.param


def test_stock_configuration_never_starts_ssh(cluster, driver):
    site = Site(cluster(4), driver)
    results = site.run("node1,node2,node3,node4", "sh", "-c", "hostname >&2")
    assert sorted(results) == [(0, "", f"node{n}\n") for n in range(1, 5)]
    assert site.calls.read_text() == ""
    site.hosts.assert_clean()


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_key_files(site, kind):
    site.use_only_key(f"id_{kind}", kind)
    site.assert_reaches("node1", LIBRARY)


def test_key_file_in_the_old_format(site):
    site.use_only_key("id_rsa", "rsa")
    site.hosts.head.run(["ssh-keygen", "-p", "-m", "PEM", "-N", "", "-f", site.folder / "id_rsa"])
    site.assert_reaches("node1", PROGRAM)


def test_later_key_is_tried_when_the_first_is_refused(site):
    site.new_key("id_ecdsa", "ecdsa")
    site.assert_reaches("node1", LIBRARY)


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_encrypted_key_in_the_agent(site, kind):
    site.use_only_key("locked", kind, "open sesame")
    site.new_key("unwanted")
    site.start_agent()
    askpass = site.hosts.write("askpass", "#!/bin/sh\necho open sesame\n")
    site.hosts.head.run(["ssh-add", site.folder / "unwanted", site.folder / "locked"],
                        env={"SSH_ASKPASS": askpass, "SSH_ASKPASS_REQUIRE": "force"})
    site.assert_reaches("node1", LIBRARY)
    site.write("config", "IdentitiesOnly yes\nIdentityFile ~/.ssh/locked\n")
    site.assert_reaches("node1", LIBRARY)
    site.write("config", "IdentitiesOnly yes\n")
    assert "Permission denied" in site.refusal()


def test_frozen_agent_delays_no_other_host(site):
    site.start_agent().send_signal(signal.SIGSTOP)
    running = site.start("bob@node1,node1", "true")
    assert wait_until(lambda: running.stdout) == "node1\t0\t\t\0"


def test_missing_agent_is_passed_over(site):
    site.hosts.head.env["SSH_AUTH_SOCK"] = site.hosts.work / "gone"
    assert "Permission denied" in site.refusal("bob@node1")


def test_nothing_prompts_for_a_passphrase_or_password(site):
    site.use_only_key("id_ed25519", passphrase="open sesame")
    site.hosts["node1"].configure_sshd("PasswordAuthentication yes")
    assert site.refusal() == (
        "cannot reach node1 over ssh: alice@node1: Permission denied (publickey,password); "
        "make `ssh node1` work without a prompt: ssh-copy-id installs a key, and ssh-add unlocks one")


def test_key_that_others_can_read_is_not_used(site):
    (site.folder / "id_ed25519").chmod(0o644)
    assert "Permission denied" in site.refusal()


def test_user_certificate(site):
    site.new_key("authority")
    site.hosts.head.run("ssh-keygen -s authority -I alice -n alice id_ed25519", cwd=site.folder)
    site.write("authorized_keys", "")
    site.hosts["node1"].configure_sshd(f"TrustedUserCAKeys {site.folder}/authority.pub")
    site.assert_reaches("node1", PROGRAM)


def test_host_certificate(site):
    authority = site.new_key("authority")
    public = site.write("host.pub", site.hosts.host_key + "\n")
    site.hosts.head.run(["ssh-keygen", "-s", "authority", "-I", "node1", "-h", "-n", "node1", public], cwd=site.folder)
    site.hosts["node1"].configure_sshd(f"HostCertificate {site.folder}/host-cert.pub")
    site.write("known_hosts", f"@cert-authority node* {authority}\n")
    site.assert_reaches("node1", PROGRAM)
    site.write("known_hosts", f"node1 {site.hosts.host_key}\n@revoked * {authority}\n")
    assert "its host key is revoked" in site.refusal()


UNKNOWN = "its host key is not known; run `ssh node1` once to check and accept it"
CHANGED = "its host key has changed; run `ssh node1` for the details"
REVOKED = "its host key is revoked; ask its administrator for the new key"


@pytest.mark.parametrize("known_hosts, config, expected", [
    ("node* {key}", "", LIBRARY),
    ("NODE1 {key} a comment\r", "", LIBRARY),
    ("node1 {other}\nnode1 {key}", "", LIBRARY),
    ("node1 {key}\n@revoked * {other}", "", PROGRAM),
    ("cluster {key}", "HostKeyAlias cluster", LIBRARY),
    ("", "StrictHostKeyChecking accept-new", PROGRAM),
    ("", "StrictHostKeyChecking no\nUserKnownHostsFile /dev/null", LIBRARY),
    ("", "", UNKNOWN),
    ("node*,!node1 {key}", "", UNKNOWN),
    ("node10 {key}\n#node1 {key}", "", UNKNOWN),
    ("@cert-authority node1 {key}", "", UNKNOWN),
    ("node1 {key}", "HostKeyAlias cluster", UNKNOWN),
    ("node1 {key}", "UserKnownHostsFile /dev/null", UNKNOWN),
    ("node1 {key}", "Match host node1\nUserKnownHostsFile /dev/null", UNKNOWN),
    ("node1 {other}", "", CHANGED),
    ("node1 {other}", "StrictHostKeyChecking accept-new", CHANGED),
    ("node1 {other}", "StrictHostKeyChecking accept-new\nUserKnownHostsFile /dev/null\nGlobalKnownHostsFile {file}",
     CHANGED),
    ("node1 {key}\n@revoked * {key}", "", REVOKED),
    ("node1 {key}", "RevokedHostKeys {key_file}.pub", REVOKED),
])
def test_host_keys_are_judged_as_openssh_does(site, known_hosts, config, expected):
    names = {"key": site.hosts.host_key, "other": site.new_key("other"), "file": site.folder / "known_hosts",
             "key_file": site.hosts.write("revoked.pub", site.hosts.host_key + "\n").with_suffix("")}
    site.write("known_hosts", known_hosts.format(**names) + "\n")
    site.write("config", config.format(**names) + "\n")
    accepted = expected in (LIBRARY, PROGRAM)
    if accepted:
        site.assert_reaches("node1", expected)
    else:
        assert site.refusal() == f"cannot reach node1 over ssh: {expected}"
    openssh = site.hosts.head.run("ssh -oBatchMode=yes -oKexAlgorithms=curve25519-sha256 node1 true", check=False)
    assert (openssh.returncode == 0) == accepted


@pytest.mark.parametrize("kind, carrier", [("ecdsa", LIBRARY), ("rsa", PROGRAM)])
def test_hashed_entry_for_the_hosts_second_key(site, kind, carrier):
    public = make_key(site.hosts.folder / kind, kind)
    site.hosts["node1"].configure_sshd(f"HostKey {site.hosts.host_key_file}", f"HostKey {site.hosts.folder / kind}")
    site.write("known_hosts", f"node1 {public}\n")
    site.hosts.head.run(["ssh-keygen", "-H", "-f", site.folder / "known_hosts"])
    site.assert_reaches("node1", carrier)


@pytest.mark.parametrize("heading", ["Host big*", "Match originalhost big1"])
def test_alias_with_its_own_port_user_and_key(site, heading):
    bob = site.hosts.bob
    bob.write(bob.home / ".ssh/authorized_keys", site.new_key("for-bob") + "\n")
    site.hosts["node1"].configure_sshd("Port 2222")
    site.write("known_hosts", f"[node1]:2222 {site.hosts.host_key}\n")
    site.write("config", "Include conf.d/*\n")
    site.write("conf.d/big", f"{heading}\n  HostName node1\n  Port=2222\n  User bob\n  IdentityFile ~/.ssh/for-%r\n")
    site.assert_reaches("big1", LIBRARY, user="bob")
    assert ("-G" in site.calls.read_text()) == heading.startswith("Match")
    assert "alice@node1: Permission denied" in site.refusal("alice@big1")


def test_server_with_nothing_in_common_with_the_library(site):
    site.hosts["node1"].configure_sshd("Ciphers chacha20-poly1305@openssh.com")
    site.assert_reaches("node1", PROGRAM)


def test_settings_for_interactive_use_do_no_harm(site):
    site.write("config", "RequestTTY force\nRemoteCommand tmux\nStdinNull yes\nLocalForward 1 localhost:1\n"
                         "ExitOnForwardFailure yes\nConnectionAttempts 2\n")
    site.assert_reaches("node1", PROGRAM)


def test_broken_configuration_is_named(site):
    site.write("config", "Hostnme node1\n")
    assert site.refusal().endswith("config: line 1: Bad configuration option: hostnme; correct that line")


def test_many_logins_do_not_overrun_a_jump_host(site):
    site.hosts.head.configure_sshd("MaxStartups 10")
    site.write("config", "KexAlgorithms curve25519-sha256\nHost inner*\n  HostName node1\n  ProxyJump head\n")
    count = 20
    # Each waits for all, so a place must be given up on logging in, not on ending.
    meet = f"cd {site.hosts.work}; touch in.$$; until [ $(ls in.* | wc -l) = {count} ]; do sleep 0.5; done"
    assert site.run(",".join(f"inner{n}" for n in range(count)), "sh", "-c", meet) == [(0, "", "")] * count


@pytest.mark.parametrize("shell, startup_file", [("bash", ".bashrc"), ("tcsh", ".cshrc")])
def test_arguments_survive_a_chatty_login_shell(either, shell, startup_file):
    either.hosts["node1"].set_shell("alice", need_program(shell))
    either.hosts.alice.write(either.hosts.alice.home / startup_file, "seq 100000\nprintf Welcome\n")
    arguments = ["two words", "", "it's", '"$HOME"', "`id`;*", "wow!x", "back\\slash", "~", "é"]
    results = either.run("node1", "sh", "-c", 'printf "[%s]" "$@" >&2', "sh", *arguments)
    assert results == [(0, "", "".join(f"[{argument}]" for argument in arguments))]


def test_large_input_and_output(either):
    [outcome] = either.run("node1", "sh", "-c", "tee /dev/stderr; echo end >&2; exit 7", input="0123456789" * 500_000)
    assert outcome[:2] == (7, "")
    assert outcome.errors == ("0123456789" * 500 + "end\n")[-4096:]
    assert either.run("node1", "sh", "-c", "exec 3>&2; wc -c >&3", input="x" * 5_000_000) == [(0, "", "5000000\n")]


def test_missing_program_that_never_reads_its_input(either):
    [outcome] = either.run("node1", "/no/such/program", input="x" * 5_000_000)
    assert outcome[:2] == (127, "") and "/no/such/program" in outcome.errors


def test_command_ended_by_a_signal(site):
    assert site.run("node1", "sh", "-c", "kill -TERM $$") == [(128 + signal.SIGTERM, "", "")]


def test_account_that_may_not_log_in(either):
    either.hosts["node1"].set_shell("alice", "/usr/sbin/nologin")
    assert 'before it ran the command, saying "This account is currently not available."' in either.refusal()


def test_long_command_outlasts_keep_alives_and_key_changes(site):
    site.hosts["node1"].configure_sshd("ClientAliveInterval 1", "ClientAliveCountMax 3", "RekeyLimit default 2")
    running = [site.start("node1", "sh", "-c", f"{closing} sleep 7; exit 3") for closing in ("", "exec >&- 2>&-;")]
    assert [outcomes(each) for each in running] == [[(3, "", "")]] * 2
    assert site.carrier() == LIBRARY


def test_broken_connection_is_reported_and_not_tried_again(either):
    count = either.hosts.work / "count"
    running = either.start("node1", "sh", "-c", f"echo >>{count}; exec sleep 600")
    [sleeper] = wait_until(lambda: [each for each in either.hosts["node1"].processes() if each.name == "sleep"])
    os.kill(sleeper.parent, signal.SIGTERM)
    [outcome] = outcomes(running)
    assert "node1" in outcome.failure and "\n" not in outcome.failure
    assert count.read_text() == "\n"


def test_unreachable_hosts_each_get_one_line(cluster, driver):
    site = Site(cluster(3), driver)
    site.write("config", "Host node3\n  ConnectTimeout 2s\n")
    site.write("known_hosts", f"* {site.hosts.host_key}\n")
    site.hosts["node2"].stop_sshd()
    site.hosts.cut("node3")
    assert sorted(outcome.failure for outcome in site.run("node1,node2,node3", "true")) == [
        "",
        "cannot reach node2 over ssh: connection refused; check that the host is up and runs sshd",
        "cannot reach node3 over ssh: no answer from node3 port 22 in 2 s; check that the host is up and runs sshd"]
    assert site.refusal("nowhere").startswith("cannot reach nowhere over ssh: could not resolve hostname nowhere: ")


def test_silent_jump_host_leaves_no_process(site):
    site.write("config", "Host inner\n  ProxyJump node1\n  ConnectTimeout 1\n")
    site.hosts["node1"].sshd.send_signal(signal.SIGSTOP)
    assert site.refusal("inner") == (
        "cannot reach inner over ssh: no answer through its jump host or proxy; check that both hosts are up")
    site.hosts.assert_clean()


def test_slow_name_lookup_delays_no_other_host(site):
    site.write("known_hosts", f"* {site.hosts.host_key}\n")
    site.write("config", "ConnectTimeout 60\n")
    site.hosts.head.path("/etc/resolv.conf").write_text("nameserver 127.0.0.1\noptions timeout:30\n")
    silent_server = site.hosts.head.start(["/usr/bin/python3", "-uc", """if True:
        import signal, socket
        server = socket.socket(type=socket.SOCK_DGRAM)
        server.bind(("127.0.0.1", 53))
        print("ready")
        signal.pause()"""], user="root")
    wait_until(lambda: silent_server.stdout)
    running = site.start("nowhere,node1", "true")
    assert wait_until(lambda: running.stdout) == "node1\t0\t\t\0"


def test_host_name_is_never_an_option(site):
    assert "cannot reach" in site.refusal(f"-oProxyCommand=touch {site.hosts.work}/ran")


def test_muster_run_over_both_carriers_at_once(cluster, driver, mpi_program):
    site = Site(cluster(2), driver)
    site.write("config", "Host inner\n  HostName node2\n  ProxyJump node1\n")
    site.hosts["node2"].set_shell("alice", need_program("tcsh"))
    site.hosts.alice.write(site.hosts.alice.home / ".cshrc", "echo Welcome\n")
    result = site.hosts.head.run(["muster", "run", "-H", "node1,inner", mpi_program("mpihello")])
    assert sorted(result.lines) == [f"Hello world from processor node{rank + 1}, rank {rank} out of 2 processors"
                                    for rank in range(2)]
    assert "-- inner" in site.calls.read_text() and "-- node1" not in site.calls.read_text()
    site.hosts.assert_clean()


def test_muster_run_gives_up_on_all_hosts_when_one_is_refused(cluster, driver):
    site = Site(cluster(3), driver)
    site.write("known_hosts", f"node2,node3 {site.hosts.host_key}\n")
    site.write("config", "Host node3\n  ProxyJump node2\n")
    result = site.hosts.head.run("muster run -H node1,node2,node3 sleep 600", check=False)
    assert (result.returncode, result.stderr) == (125, f"muster: cannot reach node1 over ssh: {UNKNOWN}\n")
    site.hosts.assert_clean()
