import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import r2_score

from layermatch.analysis import probes
from layermatch.data.errors import InputError

EPISODES = np.repeat(np.arange(48), 10)
TASKS = EPISODES % 4
SPLITS = probes.split_episodes(EPISODES, TASKS, count=6)


def test_splits_keep_episodes_whole_and_tasks_even():
    by_episode = SPLITS.reshape(6, 48, 10)
    assert (by_episode == by_episode[..., :1]).all()
    for task in range(4):
        counts = [np.bincount(split[task::4, 0]).tolist() for split in by_episode]
        assert counts == [[7, 2, 3]] * 6
    assert len({split.tobytes() for split in SPLITS}) == 6
    with pytest.raises(InputError, match="'b' has 2"):
        probes.split_episodes([1, 2, 3, 4, 5], list("aaabb"))


def test_features_that_only_name_the_episode_score_at_chance():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((48, 60))[EPISODES] + 0.05 * rng.standard_normal((480, 60))
    target = rng.standard_normal(48)[EPISODES]
    assert probes.classify(x, TASKS, SPLITS).mean() < 0.4
    assert probes.regress(x, target, SPLITS).mean() < 0.05
    by_frame = probes.split_episodes(np.arange(480), TASKS, count=2)
    assert probes.classify(x, TASKS, by_frame).mean() > 0.9


def test_planted_classes_are_read_as_well_as_is_possible():
    x = np.random.default_rng(0).standard_normal((480, 10))
    x[:, :2] += 1.645 * np.array([[1, 1], [1, -1], [-1, 1], [-1, -1]])[TASKS]
    labels = np.array(list("abcd"))[TASKS]
    assert probes.classify(x, labels, SPLITS).mean() == pytest.approx(0.95**2, abs=0.04)


def test_ridge_is_tuned_inside_the_split_as_scikit_learn_would():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((480, 40))
    x = (x - x.mean(0)) / x.std(0)
    y = x[:, :2] * [1, 0.3] + rng.standard_normal((480, 2))
    train, tune, test = (SPLITS[0] == role for role in range(3))

    def fit(rows, column, ridge):
        return Ridge(ridge * rows.sum()).fit(x[rows], y[rows, column])

    expected = []
    for column in range(2):
        tried = [fit(train, column, r).score(x[tune], y[tune, column]) for r in probes.RIDGES]
        final = fit(~test, column, probes.RIDGES[np.argmax(tried)])
        expected.append(r2_score(y[test, column], final.predict(x[test])))
    dead = np.column_stack([x, np.zeros(480)])
    assert probes.regress(dead, y, SPLITS)[0] == pytest.approx(np.mean(expected))
