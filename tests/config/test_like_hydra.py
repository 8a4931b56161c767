"""What someone who knows Hydra types means what it means there."""

from pathlib import Path

import pytest
import yaml
from support import leaderboard, save, table

from runner.config.experiment import load
from runner.core.errors import InputError

DATA = "datasets: {d: {path: t.csv, target: y}}\n"


def experiment(text):
    Path("conf/experiment").mkdir(parents=True, exist_ok=True)
    Path("conf/experiment/x.yaml").write_text(text)
    return "+experiment=x"


def test_two_plus_signs_replace_and_define(project):
    words = ["++metrics=[mcc]", "++models=[lda]", "++drop=[a]", "++models.new.classifier=a.B"]
    (board,) = load([experiment(DATA + "metrics: [f1]\ndrop: [b]"), *words]).boards
    assert [metric.name for metric in board.metrics] == ["mcc"] and board.dataset.drop == ("a",)
    assert [candidate.label for candidate in board.candidates] == ["lda", "new"]


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("datasets: {d: {path: t.csv, target: '???'}}", "target=y"),
        ("datasets: {d: {path: '???', target: y}}", "datasets.d.path=t.csv"),
        ("data: ???\ntarget: y", "data=t.csv"),
        (DATA + "name: ???", "name=mine"),
        (DATA + "models: ???", "models=lda"),
        (DATA + "k: ???\nseed: ${k}", "k=3"),
        (DATA + "models: {knn: {params: {p: '???'}}}", "models.knn.params.p=1"),
    ],
)
def test_a_missing_value_must_be_given(project, text, word):
    with pytest.raises(InputError, match=r"its value is missing \(\?\?\?\)"):
        load([experiment(text)])
    assert load([experiment(text), word]).boards


def test_a_missing_value_does_not_replace_an_earlier_one_and_may_mark_a_cell(project):
    (board,) = load([experiment(DATA + "seed: ???\nmissing: ['???']")]).boards
    assert (board.seeds, board.dataset.missing) == ((7,), ("???",))


def test_deleting_checks_the_value(project):
    words = [experiment(DATA), "models=knn"]
    assert (
        not load([*words, "~models.knn.params.n_neighbors=5"]).boards[0].candidates[0].model.params
    )
    for word in ("~models.knn.params.n_neighbors=4", "~split=holdout"):
        with pytest.raises(InputError, match=r"^~"):
            load([*words, word])


@pytest.mark.parametrize("group", ["/models", "override /models", "override /split"])
def test_a_group_stands_once_in_defaults(project, group):
    with pytest.raises(InputError, match="more than once"):
        load([experiment(f"defaults:\n  - {group}: a\n  - {group}: b\n{DATA}")])


def test_hydras_own_keys_work_at_the_top_of_a_classifier(foldboard):
    knn = "_target_: sklearn.neighbors.KNeighborsClassifier"
    models = f"""
models:
  knn: {{params: {{n_neighbors: 9}}}}
  by_position: {{classifier: {{{knn}, _args_: [9], _convert_: all}}}}
  partial: {{classifier: {{{knn}, _partial_: true}}, params: {{n_neighbors: 9}}}}
  pipeline:
    classifier: {{_target_: sklearn.pipeline.make_pipeline, _args_: [{{{knn}, n_neighbors: 9}}]}}
"""
    save(table())
    run = foldboard(
        experiment(DATA + models), "models=[knn,by_position,partial,pipeline]", "metrics=[brier]"
    )
    means = leaderboard(run.folder)["mean"]
    assert len(means) == 4 and means.nunique() == 1


def test_a_file_can_set_the_mode(project):
    assert load([experiment(DATA + "hydra: {mode: MULTIRUN}"), "seed=1,2"]).boards[0].seeds == (
        1,
        2,
    )


def test_hydras_folders_mean_output(project):
    word = experiment(
        DATA + "name: n\nhydra: {run: {dir: 'one/${name}'}, sweep: {dir: many, subdir: x}}"
    )

    def output(*words, multirun=False):
        return (
            Path(load([word, *words], multirun=multirun).settings.output)
            .relative_to(project)
            .as_posix()
        )

    assert (output(), output(multirun=True)) == ("one/n", "many")
    assert (output("hydra.run.dir=01"), output("output=mine")) == ("01", "mine")


def test_the_config_can_be_shown_without_a_run(foldboard, project):
    config = yaml.safe_load(foldboard("+experiment=heart", "seed=3", "--cfg", "job").out)
    assert config["seed"] == 3 and "heart" in config["datasets"] and not list(project.iterdir())
