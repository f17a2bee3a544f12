"""Submit files expand to the ads that `condor_submit -dry-run` prints."""

import re

import pytest

ENVIRONMENT = {"HOME": "/home/user", "SPACED": "a b", "SITE_ONE": "1", "SITE_TWO": "2"}

# Muster sets these its own way.
OURS = {"Owner", "QDate", "EnteredCurrentStatus", "Requirements", "Environment"}
# Whichever of these HTCondor sets, Muster must set too.
NEEDED = """Args UserLog TransferInput TransferOutput TransferOutputRemaps RequestGPUs RequireGPUs JobBatchName
    OnExitRemove JobMaxRetries PeriodicHold AllowedExecuteDuration HoldReason A B C""".split()

FILES = {
    "defaults": "queue",
    "gang": """universe = Parallel\nnode_count = 2\noutput = o.$(NODE)\nqueue
        node_count = 9\nrequest_cpus = 2\nqueue 2""",
    "spellings": "Args = x\nstdout = o\nIWD = one\nJobPrio = -4\nUserLog = l\nJobBatchName=b\nRequestMemory=2\nqueue",
    "own name wins": "args = 1\narguments = 0 $(args)\nqueue",
    "old arguments": "arguments = a   \\\"b 'c d' e\\f $$(Machine) $(DOLLAR)\nqueue",
    "new arguments": "arguments = \"a 'b  c' '' 'it''s' \"\"q\"\"\"\nqueue",
    "old environment": "environment = A=1;B=x y; C=\nqueue",
    "new environment": "environment = \"A=1 B='x ''y' SITE_ONE=9\"\ngetenv = SITE_*, SPACED, !SITE_TWO\nqueue",
    "sizes": "request_memory = 1.5G\nrequest_disk = 10 mb\nrequest_cpus = 2 * 2\nqueue\nrequest_memory = 100K\nqueue",
    "size formula": "request_memory = ifThenElse(MemoryUsage =!= undefined, MemoryUsage * 2, 512)\nqueue",
    "gpus": """request_gpus = 1\nrequire_gpus = DriverVersion > 11\ngpus_minimum_memory = 4G
        gpus_minimum_capability = 7.5\ngpus_maximum_capability = 9\ngpus_minimum_runtime = 11.2\nqueue""",
    "retries": "max_retries = 3\nsuccess_exit_code = 2\nretry_until = 5\nqueue",
    "retry condition": "retry_until = ExitCode > 2\nqueue",
    "policy": """hold = true\nkill_sig = 2\nbatch_name = "x y"\nallowed_execute_duration = 60 * 60\nrank = Memory
        periodic_hold = time() - QDate > 9\nperiodic_hold_reason = "slow"\non_exit_remove = ExitCode == 0\nqueue""",
    "transfer": """should_transfer_files = yes\nwhen_to_transfer_output = on_exit_or_evict\noutput = o
        transfer_input_files = a.dat , one/\ntransfer_output_files = a, b\nstream_output = true
        transfer_output_remaps = "a=b; c = d"\ntransfer_executable = false\nqueue""",
    "continuation": "arguments = a \\\n   b\\\n  # not this \\\n c\n# a comment \\\n+A = 1\nqueue",
    "blank ends continuation": "arguments = a \\\n\n+A = 1\nqueue",
    "block": "text @=end\n1 +\n2\n@end\n+A = $INT(text)\nqueue",
    "late expansion": 'x = $(y)\ny = 1\ny = $(y) 2\ne =\n+A = "$(x) $(e:e) $(no:d$(y)) $(a b) $(JobId)"\nqueue',
    "attributes": '+A = "back\\slash \\" end"\nMY.B = {1, 2.5}\n+C = $(MY.B)[0]\n+RequestCpus=3\nrequest_cpus=2\nqueue',
    "conditions": """x = 1\nif version >= 8.1\n+A = 1\nendif\nif ! defined x\n+B = 1\nelif $(x)\nif $(no)\n+B = 2
        else\n+B = 3\nendif\nelse\n+B = 4\nendif\nqueue""",
    "include": "include : common.sub\ninclude ifexist : none.sub\n+B = $(shared)\nqueue",
    "numbers": """n = $(Process) * 2 + 1\nlist = x, y, z\n+B = $EVAL(1 + 2)
        +A = "$INT(n,%03d) $REAL(n) $REAL(n,%.2f) $CHOICE(Process,list) $CHOICE(1,a,b) $ENV(SPACED) $ENV(NO:d)"
        queue 3""",
    "paths": """p = /a/b/c.tar.gz\nr = one/f.x\n+B = "$SUBSTR(p,1,3) $SUBSTR(p,-2) $SUBSTR(p,1,-3) $DIRNAME(p)"
        +A = "$Fp(p) $Fd(p) $Fdd(p) $Fdb(p) $Fn(p) $Fx(p) $Fxb(p) $Fnx(p) $Ff(r) $Fpb(p) $Fqa(p)"
        +C = "$Fpn(r) $BASENAME(p,.gz)"\nqueue""",
    "count": "n = 2\noutput = o.$(Cluster).$(Process)\narguments = $(Step)\nqueue $(n) + 1",
    "in": "arguments = $(x) $(Step) $(ItemIndex)\nqueue 2 x in (a b, c)",
    "in lines": "arguments = $(Item)\nqueue in [1:] (\na\n# no\nb c\n)",
    "from": "arguments = [$(a)|$(b)|$(Row)]\nqueue a, b from (\nx y\np, q r, s\nm\nk,,l\n)",
    "from file": "arguments = [$(a)|$(b)]\nqueue a,b from [::2] rows.txt",
    "from command": "queue arguments from seq 3 |",
    "matching": "arguments = $(Item)\nqueue matching *.dat o* a.*",
    "matching kinds": "arguments = $(f)\nqueue f matching dirs *\nqueue f matching files [-2:] *.*t",
}


def read_ads(text):
    """Ads as dictionaries. Each starts as the first, as in condor_submit's output."""
    ads = []
    for block in text.split("\n\n"):
        own = dict(re.findall(r"^(\w+) ?= ?(.*)$", block, re.MULTILINE))
        if "ProcId" in own:
            ads.append({**(ads[0] if ads else {}), **own})
    return ads


def full_escapes(text):
    """HTCondor prints a backslash in a string as it is."""
    return re.sub(r'\\(?!".)', r"\\\\", text)


def variables(text):
    return sorted(re.findall(r"(?:'[^']*'|[^ '])+", text[1:-1]))


@pytest.mark.parametrize("name", FILES)
def test_ads_agree(name, condor, driver, tmp_path):
    (tmp_path / "one").mkdir()
    files = {"a.dat": "", "b.dat": "", "rows.txt": "1 2\n3,4\n5 6 7\n", "common.sub": "shared = 7\n"}
    for file, content in {**files, "job.sub": f"executable = /bin/true\n{FILES[name]}\n"}.items():
        (tmp_path / file).write_text(content)
    environment = {**ENVIRONMENT, "_CONDOR_SUBMIT_PREVENT_MULTI_QUEUE": "false"}
    command = ["condor_submit", "-disable", "-dry-run", "ads", "job.sub"]
    result = condor.run(*command, environment=environment, cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    expected = read_ads((tmp_path / "ads").read_text())
    (tmp_path / "ads").unlink()
    found = read_ads(driver("submit", "job.sub", env=ENVIRONMENT, cwd=tmp_path))

    assert len(found) == len(expected) > 0
    keys, texts = [], []
    for proc, (ours, theirs) in enumerate(zip(found, expected)):
        assert variables(ours["Environment"]) == variables(theirs["Environment"])
        for key in {key for key in theirs if key in NEEDED or key in ours} - OURS:
            keys.append((proc, key))
            texts += [ours.get(key, "undefined"), full_escapes(theirs[key])]
    texts = condor.ask("canonical", texts)
    assert dict(zip(keys, texts[0::2])) == dict(zip(keys, texts[1::2]))
