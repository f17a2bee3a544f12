"""HTCondor's readers understand Muster's user log."""

import pytest


@pytest.fixture
def log(driver, tmp_path):
    path = tmp_path / "job.log"
    path.write_text(driver("log", env={"TZ": "UTC"}))
    return path


def test_event_log_reads_every_event(condor, log):
    events = condor.ask("events", str(log))
    notes = [event["Info"] for event in events if event["MyType"] == "GenericEvent"]
    assert " ".join(notes).split() == [f"word{i}" for i in range(60)]
    expected = [
        {"MyType": "SubmitEvent", "Cluster": 7, "SubmitHost": "head", "EventTime": "2023-11-14T22:13:20"},
        {"MyType": "NodeExecuteEvent", "Node": 1, "ExecuteHost": "node2"},
        {"MyType": "ExecuteEvent", "ExecuteHost": "node1"},
        {"MyType": "JobEvictedEvent", "RunRemoteUsage": "Usr 1 01:01:01, Sys 0 00:00:02", "SentBytes": 10},
        {"MyType": "JobHeldEvent", "HoldReason": "two ... lines", "HoldReasonCode": 26, "HoldReasonSubCode": 4},
        {"MyType": "JobReleaseEvent", "Reason": "by alice"},
        {"MyType": "NodeTerminatedEvent", "Node": 1, "TerminatedNormally": False, "TerminatedBySignal": 9},
        {"MyType": "JobTerminatedEvent", "TerminatedNormally": True, "ReturnValue": 3, "TotalReceivedBytes": 20},
        {"MyType": "SubmitEvent", "Cluster": 8, "Proc": 3},
        {"MyType": "JobAbortedEvent", "Reason": "by bob"},
    ]
    others = [event for event in events if event["MyType"] != "GenericEvent"]
    assert [{key: event.get(key) for key in keys} for event, keys in zip(others, expected, strict=True)] == expected


def test_condor_wait_returns_once_the_jobs_have_ended(condor, log):
    assert condor.run("condor_wait", "-wait", "20", log).returncode == 0


def test_condor_wait_does_not_take_a_node_for_the_job(condor, log):
    text = log.read_text()
    log.write_text(text[: text.index("005 (")])
    assert "Time expired" in condor.run("condor_wait", "-wait", "1", log).stdout
