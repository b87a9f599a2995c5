"""What becomes of candidates that fail, and of what they print."""

import errno
import logging
import os
import sys
from collections import Counter

import pytest

from faultsearch import FaultsearchError
from faultsearch.search.output import LONGEST_OUTPUT, copied_output, diverted_output, tidied
from faultsearch.search.packs import Candidate, Pack
from faultsearch.search.records import Outcome, SearchId
from faultsearch.search.worker import Worker, evaluate_pack

from support.engine import Bench, learning


def test_a_dying_pack_is_run_again_twice_then_split_and_only_the_culprit_recorded():
    bench, sizes, culprit = Bench(), [], None
    plan = bench.plan()
    while pack := plan.take():
        culprit = culprit or (pack.candidates[0] if pack.candidates[1:] else None)
        if culprit in pack.candidates:
            sizes.append(len(pack.candidates))
            plan.recover(pack, Outcome(status="crashed"))
        else:
            plan.settle(pack, [learning(each.params, pack) for each in pack.candidates])
    assert sizes == [sizes[0]] * 3 + [1] * 3
    assert [t.number for t in bench.trials if t.outcome.status == "crashed"] == [culprit.number]
    assert len(bench.trials) == 40


def failing(is_bad, **facts):
    def outcome(params, pack):
        return Outcome(status="failed", **facts) if is_bad(params) else learning(params, pack)

    return outcome


def statuses(bench):
    return Counter(trial.outcome.status for trial in bench.trials)


def test_a_passing_fault_of_the_machine_leaves_no_trace():
    tries, bench, clean = Counter(), Bench(), Bench()
    twice = failing(lambda p: tries.update([p["x"]]) or tries[p["x"]] <= 2, is_machine_fault=True)
    bench.run(outcome=twice, optimizers=["random"])
    clean.run(optimizers=["random"])
    assert bench.trials == clean.trials


def test_a_lasting_fault_of_the_machine_is_recorded_and_runs_again_with_the_next_command():
    (bench := Bench()).run(outcome=failing(lambda p: p["units"] > 6, is_machine_fault=True))
    assert statuses(bench)["failed"]
    bench.run()
    assert (statuses(bench)["failed"], len(bench.trials)) == (0, 40)


@pytest.mark.parametrize("packs", [1, 2, 1000])
def test_a_candidates_own_failure_runs_again_only_on_request_and_keeps_its_number(packs):
    (bench := Bench()).run(outcome=failing(lambda p: p["units"] > 6), optimizers=["fox", "random"])
    before, count = bench.trials, len(bench.evaluated)
    bench.run(optimizers=["fox", "random"])
    assert len(bench.evaluated) == count
    bench.run(optimizers=["fox", "random"], retry=True, packs=packs)
    bench.run(optimizers=["fox", "random"])  # an interrupted retry is finished without being asked
    assert not statuses(bench)["failed"]
    for old, new in zip(before, bench.trials, strict=True):
        assert (old.number, old.params) == (new.number, new.params)
        assert old == new or old.outcome.status == "failed"
    failed = {tuple(t.params.values()) for t in before if t.outcome.loss is None}
    assert sorted(tuple(c.params.values()) for _, c in bench.evaluated[count:]) == sorted(failed)


def test_a_search_that_failed_altogether_begins_afresh_after_a_fix():
    bench, clean = Bench(), Bench()
    assert "All 40 trials of m" in bench.run(outcome=failing(lambda _: True)).failure()
    bench.run(retry=True, packs=5)
    bench.run()
    clean.run()
    assert bench.trials == clean.trials


def evaluate(function, count=1):
    class Calling(Worker):
        def evaluate(self, pack):
            return [function(each.number) or Outcome(status="ok") for each in pack.candidates]

    candidates = tuple(Candidate(number, 0, {}, 0) for number in range(count))
    pack = Pack(SearchId("m", "o", 0), candidates, inputs="a stack")
    return evaluate_pack(Calling(), pack, lambda _: copied_output())


def test_a_failure_has_its_output_its_traceback_and_for_want_of_a_message_its_line():
    def check(number):
        print("building", number)
        if number == 2:
            raise AssertionError

    outcomes = evaluate(check, 4)
    assert [each.status for each in outcomes] == ["ok", "ok", "failed", "ok"]
    assert outcomes[2].error.startswith("AssertionError: raise AssertionError (test_failures.py, ")
    assert outcomes[2].output.startswith("building 2\nTraceback")
    assert "in check" in outcomes[2].output


@pytest.mark.parametrize(
    ("error", "status", "is_machines"),
    [
        (OSError(errno.ENOSPC, "No space left"), "failed", True),
        (ConnectionResetError(), "failed", True),
        (FileNotFoundError(errno.ENOENT, "No such file"), "failed", None),
        (MemoryError(), "out_of_memory", None),
    ],
)
def test_whose_fault_an_error_is(error, status, is_machines):
    def fail(_):
        raise error

    (outcome,) = evaluate(fail)
    assert (outcome.status, outcome.is_machine_fault) == (status, is_machines)


def test_a_fault_of_the_store_is_no_candidates():
    def fail(_):
        raise FaultsearchError("S3 is out of reach")

    with pytest.raises(FaultsearchError):
        evaluate(fail)


def test_no_credential_is_in_an_outcome(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "abcd1234efgh")

    def careless(_):
        print(dict(os.environ))
        raise ValueError(f"{os.environ['AWS_SECRET_ACCESS_KEY']} at db://me:{'hunter'}2@host")

    (outcome,) = evaluate(careless)
    assert outcome.error == "ValueError: <AWS_SECRET_ACCESS_KEY> at db://me:<password>@host"
    assert "abcd1234efgh" not in outcome.output
    assert "hunter2" not in outcome.output


def test_output_is_stored_as_a_terminal_shows_it_and_cut_in_the_middle():
    assert tidied("\x1b[31m10%\r50%\r100%\x1b[0m\r\ndone\r\n") == "100%\ndone\n"
    long = tidied("first" + "x" * 10**7 + "last")
    assert (long[:5], long[-4:]) == ("first", "last")
    assert len(long) < LONGEST_OUTPUT + 100


def test_what_is_logged_is_copied_and_still_shown(capsys):
    logging.getLogger().addHandler(handler := logging.StreamHandler())
    try:
        with copied_output() as output:
            logging.getLogger("theirs").warning("careful")
    finally:
        logging.getLogger().removeHandler(handler)
    assert output.text == capsys.readouterr().err == "careful\n"
    assert handler.stream is sys.stderr


def test_a_workers_output_has_that_of_c_code_too(tmp_path):
    with diverted_output(tmp_path / "output.txt") as output:
        os.write(1, b"out \xff\n")
        os.write(2, b"err\n")
    assert output.text == "out \ufffd\nerr\n"
    assert not list(tmp_path.iterdir())
