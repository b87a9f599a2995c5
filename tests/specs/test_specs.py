import pytest

from faultsearch import InputError
from faultsearch.driver.job_files import load_job_file
from faultsearch.specs.files import to_yaml
from faultsearch.specs.recipe import load_recipe

from support.workspace import REPOSITORY


def job_from(tmp_path, text, **changes):
    (tmp_path / "job.yaml").write_text(f"dataset: recipe.yaml\n{text}")
    return load_job_file(tmp_path / "job.yaml", changes).jobs[""]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("populaton: 4", "unknown key 'populaton'. Did you mean 'population'"),
        ("Trials: 40", "Did you mean 'trials'"),
        ("training: {epoch: 3}", "'training.epoch'. Did you mean 'epochs'"),
        ("models: [{name: mlp, spase: {}}]", "Did you mean 'space'"),
        ("models: [{name: mlp, space: {lr: {low: 1, hihg: 2}}}]", "Did you mean 'high'"),
        ("optimizers: [rbso_mrfo]", "Did you mean 'rbso-mrfo'"),
        ("optimizers: [{name: fox, settings: {wolk: printed}}]", "Did you mean 'walk'"),
        ("epochs: 3", "belongs under 'training'"),
        ("trial_timeout: 30min", "90s, 30m"),
        ("table: {file: a.csv}", "is a recipe"),
        ("models: [mlp, mlp]", "'mlp' is listed twice"),
        ("trials: many", "'trials'.*integer.*'many'"),
        ("trials: 9999999999", "less than or equal to 1000000"),
        ("trials: 20\npopulation: 14", "under 2 generations"),
        ("trials: 20\ntrials: 30", "line 3.*duplicate key"),
        ("models: [mlp", "not valid YAML"),
        ("name: ../elsewhere", "'name'"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
    ],
)
def test_a_mistake_in_a_job_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        job_from(tmp_path, text)


def test_a_mistyped_recipe_key_comes_before_the_one_that_it_leaves_missing(tmp_path):
    (tmp_path / "r.yaml").write_text("table: {fiel: a.csv}")
    with pytest.raises(InputError, match=r"r.yaml: unknown key 'table.fiel'. Did you mean 'file'"):
        load_recipe(tmp_path / "r.yaml")


def test_a_url_with_credentials_is_refused_without_repeating_them(tmp_path):
    (tmp_path / "r.yaml").write_text("url: https://me:hunter2@localhost/\ntable: {file: a.csv}")
    with pytest.raises(InputError, match="without credentials") as raised:
        load_recipe(tmp_path / "r.yaml")
    assert "hunter2" not in str(raised.value)


def test_values_are_read_as_people_write_them(tmp_path):
    job = job_from(tmp_path, "models: {}\ntrial_timeout: 5m", models="mlp, lstm")
    assert [model.name for model in job.models] == ["mlp", "lstm"]
    assert job.trial_timeout == 300
    job = job_from(tmp_path, "models: [{name: mlp, space: {lr: 1e-3, units: [4, 8]}}]")
    assert job.models[0].space == {"lr": [0.001], "units": [4, 8]}


def test_changes_reach_nested_keys_and_replace_the_budget(tmp_path):
    job = job_from(tmp_path, "generations: 12", trials=28, **{"training.epochs": 2})
    assert (job.trials, job.generations, job.training.epochs) == (28, None, 2)


def test_a_saved_job_reads_back_the_same(tmp_path):
    job = job_from(tmp_path, "models: [{name: mlp, space: {lr: {low: 1e-4, high: 1}, units: 4}}]")
    (tmp_path / "saved.yaml").write_bytes(to_yaml(job))
    assert load_job_file(tmp_path / "saved.yaml").jobs[""] == job


@pytest.mark.parametrize(
    "path", sorted((REPOSITORY / "jobs").rglob("*.yaml")), ids=lambda p: p.name
)
def test_the_shipped_jobs_and_their_recipes_are_valid(path):
    assert all(job.load_recipe().credit for job in load_job_file(path).jobs.values())
