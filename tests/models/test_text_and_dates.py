"""What `standard` makes of sentences and of dates."""

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from support import ROOT, standard

import runner
from runner.data import roles
from runner.specs import DatasetSpec

WORDS = {
    "english": (
        " ",
        ["the", "it", "was", "box", "very", "and", "this", "item"],
        ["great", "awful"],
    ),
    "chinese": (
        "",
        ["这个", "东西", "我们", "觉得", "包装", "非常", "真的", "商品"],
        ["很棒", "糟糕"],
    ),
    "japanese": (
        "",
        ["この", "商品は", "とても", "箱が", "でした", "本当に", "また", "今日"],
        ["最高", "ひどい"],
    ),
}


def reviews(language="english", rows=200, seed=0):
    random, (space, filler, telling) = np.random.default_rng(seed), WORDS[language]
    y = random.integers(2, size=rows)
    said = np.where(random.random(rows) < 0.9, y, 1 - y)
    texts = [
        space.join(random.permutation([*random.choice(filler, 8), telling[at]])) for at in said
    ]
    return pd.DataFrame({"review": texts, "y": y})


def roles_of(frame, **keys):
    loaded = roles.load(DatasetSpec("d", frame=frame, **{"target": "y"} | keys), None)
    return {name: (role, about) for name, role, about in loaded.roles}


def means(result):
    return result.leaderboard.groupby("model")["mean"].first()


def test_text_scores_as_scikit_learns_tfidf_does(project):
    frame = reviews().drop_duplicates("review")
    result = runner.run(data=frame, target="y", models=["logistic"], metrics="log_loss", split=4)
    tfidf = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    folds = StratifiedKFold(4, shuffle=True, random_state=7)
    oracle = make_pipeline(tfidf, LogisticRegression(max_iter=1000))
    expected = -cross_val_score(oracle, frame.review, frame.y, cv=folds, scoring="neg_log_loss")
    assert list(result.scores.value) == pytest.approx(expected, rel=1e-6)
    model, new = result.refit(), reviews(seed=1).replace({"box": "unheard"}, regex=True)
    oracle.fit(frame.review, frame.y)
    np.testing.assert_allclose(
        model.predict_proba(new), oracle.predict_proba(new.review), rtol=1e-5
    )
    assert list(model.get_feature_names_out()) == [
        f"review_{t}" for t in tfidf.get_feature_names_out()
    ]
    assert frame.review[0].encode() not in model.dumps()


@pytest.mark.parametrize("language", WORDS)
def test_sparse_compact_and_bare_models_all_learn_from_text(project, language):
    frame = reviews(language)
    frame.loc[::20, "review"] = None
    models = {"logistic": {}, "lda": {}, "hist_gradient_boosting": {"preprocess": "none"}}
    assert means(runner.run(data=frame, target="y", models=models, split=3)).min() > 0.75


def test_names_codes_and_a_few_phrases_are_no_text():
    titanic = roles_of(pd.read_csv(ROOT / "conf/data/titanic.csv"), target="survived")
    assert "text" not in [role for role, _ in titanic.values()]
    frame = reviews().assign(
        answer=["I do not agree with this", "I agree with this"] * 100,
        word=[f"w{at}" for at in range(200)],
    )
    assert [role for role, _ in roles_of(frame).values()] == [
        "text",
        "target",
        "category",
        "identifier",
    ]
    assert roles_of(frame, text=("word",))["word"][0] == "text"
    assert roles_of(frame, text=())["review"][0] != "text"


@pytest.mark.parametrize(
    ("step", "count", "parts"),
    [
        ("D", 10, ""),
        ("D", 100, "gives weekday"),
        ("D", 800, "gives weekday, month, day of year"),
        ("W", 120, "gives month, day of year"),
        ("MS", 60, "gives month"),
        ("YS", 30, ""),
        ("h", 100, "gives hour"),
    ],
)
def test_a_date_gives_the_parts_that_its_span_supports(step, count, parts):
    frame = pd.DataFrame({"day": pd.date_range("1969-03-01", periods=count, freq=step)})
    assert roles_of(frame.assign(y=np.arange(count) * 0.5))["day"][1] == parts


def test_the_time_column_gives_the_calendar_as_pandas_would(project):
    days = pd.Series(pd.date_range("2019-01-01", periods=900))
    by_hand = pd.DataFrame(
        {"doy": days.dt.day_of_year, "weekday": days.dt.day_name(), "month": days.dt.month_name()}
    )
    y = (
        5.0 * (days.dt.day_of_week > 4)
        + np.sin(by_hand.doy / 58)
        + np.random.default_rng(0).normal(size=900)
    )
    frame = pd.DataFrame({"day": days, "y": y})
    split = {"test_size": 100}
    result = runner.run(data=frame, target="y", time="day", models=["linear"], split=split)
    oracle = standard(by_hand, LinearRegression())
    expected = oracle.fit(by_hand[:800], y[:800]).predict(by_hand[800:])
    np.testing.assert_allclose(result.predictions.predicted, expected, atol=1e-6)
    frame[["day"]].to_csv("new.csv", index=False)
    expected = oracle.fit(by_hand, y).predict(by_hand)
    np.testing.assert_allclose(result.refit().predict("new.csv"), expected, atol=1e-6)
    with pytest.raises(runner.InputError, match="no column is left"):
        runner.run(data=frame, target="y", time="day", date_parts=False)
