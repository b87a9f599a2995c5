import pytest

from faultsearch import InputError
from faultsearch.search.journal import AnotherDriverError, Journal
from faultsearch.search.records import Ended, Trial
from faultsearch.storage import open_folder

from support.engine import Bench


def test_the_journal_gives_back_exactly_what_was_written():
    (bench := Bench()).run()
    folder, trials = open_folder("run"), bench.trials
    odd = {"a": 1.0, "b": 1, "c": True, "d": None, "e": "1", "f": 0.1 + 0.2, "g": [1, 2]}
    trials.append(Trial(**dict(trials[0]) | {"params": odd}))
    journal = Journal(folder)
    for number, trial in enumerate(trials):
        journal.append([trial])
        if number == 4:
            journal.write_digest()
    assert repr(Journal(folder).records) == repr(trials)
    folder.write("journal/digest.json.gz", b"damaged")
    assert Journal(folder).records == trials


def test_a_driver_whose_next_number_is_taken_stops():
    first, second = Journal(open_folder("run")), Journal(open_folder("run"))
    first.append([Ended(time=1, state="stopped")])
    with pytest.raises(AnotherDriverError):
        second.append([Ended(time=2, state="failed")])
    assert Journal(open_folder("run")).records == first.records


def test_a_gap_or_damage_in_the_journal_is_named(tmp_path):
    journal = Journal(open_folder("run"))
    for time in range(3):
        journal.append([Ended(time=time, state="stopped")])
    segment = tmp_path / "run/journal/00000001.json"
    segment.write_text("[{")
    with pytest.raises(InputError, match=r"00000001\.json is damaged"):
        Journal(open_folder("run"))
    segment.unlink()
    with pytest.raises(InputError, match=r"00000001\.json is missing"):
        Journal(open_folder("run")).check_whole()
