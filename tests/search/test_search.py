"""Searches and the journal, without Ray."""

import random

import pytest
from faultsearch.search.cutoffs import Cutoffs
from hypothesis import given
from hypothesis import strategies as st

from faultsearch import Float, InputError, Int, optimizers
from faultsearch.search.journal import AnotherDriverError, Journal
from faultsearch.search.packs import Candidate, cut_packs, recover
from faultsearch.search.records import Curve, Ended, Outcome, SearchId, Trial
from faultsearch.search.search import Search
from faultsearch.storage import open_folder

from support.optimizing import QUICK

SPACE = {"units": Int(1, 9), "x": Float(0, 1)}


def new_search(history=(), name="rbso-mrfo", seed=0, space=SPACE):
    return Search(
        SearchId("m", name, 0),
        lambda: optimizers.create(name, space, population=6, budget=40, seed=seed),
        lambda params: params["units"] / 20,
        history,
        stops_early=True,
    )


def outcome(params, cutoffs):
    """Each epoch halves the distance to the final loss, from a start that misleads a little."""
    if params["units"] == 3:
        return Outcome(status="diverged")
    curve = [abs(params["x"] - 0.4) + params["units"] / 20 / 2**epoch for epoch in range(4)]
    missed = [epoch for epoch, cutoff in enumerate(cutoffs) if curve[epoch] > cutoff]
    curve = curve[: missed[0] + 1] if missed else curve
    status = "pruned" if missed else "ok"
    return Outcome(
        status=status, loss=curve[-1], epochs=len(curve), curves=[Curve(validation=curve)]
    )


def outcomes(pack):
    return [outcome(each.params, pack.cutoffs) for each in pack.candidates]


def drive(search, workers=1, seed=0, packs=1000):
    """Runs packs on so many workers, which finish in a random order."""
    rng, running, finished = random.Random(seed), [], []
    while search.width and packs:
        while len(running) < workers and (pack := search.take()):
            running.append(pack)
        pack = running.pop(rng.randrange(len(running)))
        finished += search.settle(pack, outcomes(pack))
        packs -= 1
    return finished


def in_order(trials):
    return sorted(trials, key=lambda trial: trial.number)


@given(st.sampled_from(QUICK), st.integers(1, 8), st.lists(st.integers(1, 9)))
def test_any_workers_and_any_interruptions_give_the_same_trials(name, workers, stints):
    history = []
    for packs in [*stints, 1000]:
        history += drive(new_search(history, name), workers, seed=packs, packs=packs)
    assert in_order(history) == in_order(drive(new_search(name=name)))


def test_only_later_generations_are_pruned_and_never_the_winner():
    search = new_search(name="scout")
    generations = {t.generation for t in drive(search) if t.outcome.status == "pruned"}
    assert min(generations) > 0
    assert search.best.outcome.status == "ok"


def test_cut_offs_and_the_losses_told_for_pruned_candidates_by_hand():
    def ran(status, *folds):
        curves = [Curve(validation=fold) for fold in folds]
        return Outcome(status=status, loss=min(folds[0]), epochs=len(folds[0]), curves=curves)

    cutoffs = Cutoffs()
    cutoffs.learn([ran("ok", [9, 3, 1]), ran("ok", [4, 6, 2]), ran("ok", [5, 5, 3])])
    assert cutoffs.by_epoch() == ()
    cutoffs.learn([ran("ok", [8, 8, 4], [6, 4, 4]), ran("ok", [13, 12, 10])])
    assert cutoffs.by_epoch() == (9, 6)
    # 11 lies midway between the two worst first epochs, and 7 between the two worst ends.
    assert cutoffs.learn([ran("pruned", [11]), ran("pruned", [20])]) == [7, 20]


def test_a_replay_that_differs_keeps_the_finished_trials(caplog):
    history = drive(new_search(seed=1), workers=3, packs=9)
    whole = history + drive(new_search(history, seed=2))
    assert "proposes other candidates" in caplog.text
    assert len({t.number for t in whole}) == len({tuple(t.params.values()) for t in whole}) == 40
    assert not new_search(whole, seed=2).width


def test_a_space_that_no_longer_holds_the_history_is_refused():
    with pytest.raises(InputError, match="no longer"):
        new_search(drive(new_search(), packs=9), space={"units": Int(20, 30), "x": Float(0, 1)})


@given(st.lists(st.floats(0.001, 2), min_size=1, max_size=60))
def test_packs_hold_each_candidate_once_and_the_longest_comes_first(works):
    packs = cut_packs([Candidate(number, 0, {}, work) for number, work in enumerate(works)])
    assert sorted(each.number for pack in packs for each in pack) == list(range(len(works)))
    totals = [sum(each.work for each in pack) for pack in packs]
    assert totals == sorted(totals, reverse=True)
    assert all(len(pack) == 1 for pack in packs if pack[0].work >= 0.3)


def test_a_dying_pack_is_run_again_twice_then_split_and_only_the_culprit_recorded():
    search, sizes = new_search(), []
    while len((first := search.take()).candidates) == 1:
        search.settle(first, outcomes(first))
    culprit = first.candidates[0]
    search.put_back(first)
    while pack := search.take():
        if culprit in pack.candidates:
            sizes.append(len(pack.candidates))
            recover(search, pack, Outcome(status="crashed"))
        else:
            search.settle(pack, outcomes(pack))
    assert sizes == [len(first.candidates)] * 3 + [1] * 3
    assert [n for n, t in search.trials.items() if t.outcome.status == "crashed"] == [
        culprit.number
    ]
    assert len(search.trials) == 40


def test_the_journal_gives_back_exactly_what_was_written():
    folder, trials = open_folder("run"), drive(new_search())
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
