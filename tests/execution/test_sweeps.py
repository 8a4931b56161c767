import pytest
from support import info, leaderboard, save, scores, table

K = "models.knn.params.n_neighbors"


@pytest.fixture
def words(project):
    return [*save(table()), "split.folds=3", "metrics=[accuracy]"]


def test_a_sweep_gives_one_report_and_does_equal_work_once(foldboard, project, words):
    run = foldboard("-m", *words, "models=[lda,knn]", f"{K}=1,9")
    assert len(list(project.glob("outputs/*/*/run.json"))) == 1
    assert info(run.folder)["fits"] == {"done": 9, "reused": 0, "failed": 0}
    found = scores(run.folder)
    assert set(found.model) == {"lda", "knn[n_neighbors=1]", "knn[n_neighbors=9]"}
    alone = scores(foldboard(*words, "models=knn", f"{K}=9", "refit=true").folder)
    assert list(found[found.model == "knn[n_neighbors=9]"].value) == list(alone.value)


def test_a_grid_is_the_same_as_a_sweep(foldboard, words):
    swept = foldboard("-m", *words, "models=knn", f"{K}=range(1,6,2)")
    grid = foldboard(*words, "models=knn", "models.knn.grid={n_neighbors:[1,3,5]}")
    assert scores(swept.folder).equals(scores(grid.folder))
    assert info(grid.folder)["fits"]["done"] == 0


def test_an_experiment_can_hold_the_sweep(foldboard, project, words):
    (project / "conf/experiment").mkdir(parents=True)
    (project / "conf/experiment/mine.yaml").write_text(
        f"models: [knn]\nhydra:\n  sweeper:\n    params:\n      {K}: 1,3\n"
    )
    run = foldboard("-m", "+experiment=mine", *words)
    assert set(scores(run.folder).model) == {"knn[n_neighbors=1]", "knn[n_neighbors=3]"}


def test_one_model_under_two_names_is_fitted_once(foldboard, words):
    twin = "+models.twin={classifier:sklearn.naive_bayes.GaussianNB}"
    run = foldboard(*words, "models=naive_bayes", twin)
    assert info(run.folder)["fits"] == {"done": 3, "reused": 3, "failed": 0}


def test_seeds_are_repeats(foldboard, words):
    found = scores(foldboard("-m", *words, "models=decision_tree", "seed=1,2").folder)
    assert set(found.model) == {"decision_tree"}
    for repeat, seed in enumerate((1, 2)):
        alone = foldboard(*words, "models=decision_tree", f"seed={seed}", "refit=true")
        assert list(found[found.repeat == repeat].value) == list(scores(alone.folder).value)


def test_scores_on_different_folds_are_ranked_apart(foldboard, project):
    run = foldboard("-m", *save(table()), "models=[baseline,lda]", "split.folds=3,4")
    ranks = leaderboard(run.folder).xs("roc_auc", level="metric").groupby("split")["rank"]
    assert [sorted(each) for _, each in ranks] == [[1, 2], [1, 2]]


@pytest.mark.parametrize("sweep", [f"{K}=1,3,0", "split.folds=2,3,500", "drop=a,b,absent"])
def test_a_bad_last_job_is_refused_before_any_fit(foldboard, project, sweep):
    foldboard("-m", *save(table()), "models=knn", sweep, status=2)
    assert not (project / "outputs").exists()


@pytest.mark.parametrize(
    ("more", "size"),
    [
        (["split.repeats=1000000000"], "3,000,000,000 fits"),
        (["models.knn.tune={p:{low:1,high:2}}", "models.knn.search.trials=1000000"], "15,000,003"),
        (["-m", f"{K}=range(1,1000001)", "seed=range(0,1000)"], "limit is"),
    ],
)
def test_a_huge_plan_is_refused_with_its_size(foldboard, words, more, size):
    assert size in foldboard(*words, "models=knn", *more, status=2).err


def test_infinity_can_be_a_swept_value(foldboard):
    run = foldboard(*save(table()), "models=logistic", "models.logistic.grid.C=[1,.inf]")
    assert set(scores(run.folder).model) == {"logistic[C=1]", "logistic[C=inf]"}
