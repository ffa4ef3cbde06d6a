from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import TASKS, recording, rodent_play

from layermatch.data.errors import InputError
from layermatch.io import write_recording
from layermatch.networks import load_network
from layermatch.worlds.rodent import samples, scoring
from layermatch.worlds.rodent.objectives import OBJECTIVES, PRESETS
from layermatch.worlds.rodent.training import train_resnets

PLAYS = [rodent_play(task, episodes=8 + 4 * number) for number, task in enumerate(TASKS)]


def frames_of(sample):
    pairs = zip(sample.recordings, sample.indices, strict=True)
    return {(play.info["task"], frame) for play, indices in pairs for frame in indices}


def test_held_out_episodes_are_never_trained_on_whatever_the_files():
    held_out = samples.sample(PLAYS, 1000, held_out=True, seed=0)
    assert np.unique(held_out.groups, return_counts=True)[1].tolist() == [18] * 4
    assert {frame // 10 % 4 for _, frame in frames_of(held_out)} == {3}
    for plays in (PLAYS, PLAYS[:1:-1]):
        frames = frames_of(samples.sample(plays, 1000, held_out=False, seed=1))
        assert {frame // 10 % 4 for _, frame in frames} == {0, 1, 2}
        assert {frame % 10 for _, frame in frames} == set(range(9))
    assert len(set(held_out.episodes)) == len({(task, f // 10) for task, f in frames_of(held_out)})


@pytest.mark.parametrize(
    ("play", "message"),
    [
        (rodent_play("maze", episodes=3), "No file of maze has 4"),
        (PLAYS[0].part(slice(10, 60)), "in more than one recording"),
        (recording([1, 2]), "the rodent"),
    ],
)
def test_unusable_recordings_are_refused(play, message):
    with pytest.raises(InputError, match=message):
        samples.sample([PLAYS[0], play], 100, held_out=True, seed=0)


def test_targets_are_what_came_after_the_frame():
    chosen, play = samples.sample(PLAYS[1:2], 5, held_out=True, seed=0), PLAYS[1]
    batch, (at,) = samples.batch(chosen, following=True), chosen.indices
    np.testing.assert_array_equal(batch["images"].permute(0, 2, 3, 1), play.frames[at])
    np.testing.assert_array_equal(batch["following"].permute(0, 2, 3, 1), play.frames[at + 1])
    np.testing.assert_array_equal(batch["action"], play.actions[at + 1])
    np.testing.assert_allclose(
        batch["reward"][:, 0], play.rewards[at + 1] / play.rewards.max(), rtol=1e-6
    )
    np.testing.assert_array_equal(batch["orientation"], play.signals["proprioception"][at, 91:94])
    assert batch["task"].tolist() == [1] * 5


def test_an_orb_is_spread_over_the_frames_before_it_in_its_episode():
    rewards = np.zeros(80)
    rewards[[30, 44]] = 50
    play = replace(rodent_play("maze", episodes=2, length=40), rewards=rewards)
    expected = np.zeros(80)
    expected[10:30], expected[40:44] = np.arange(1, 21) / 20, [0.85, 0.9, 0.95, 1]
    np.testing.assert_allclose(samples.reward_targets(play, {"maze": 50}), expected, atol=1e-6)


def test_a_network_learns_its_targets_once_and_is_kept(tmp_path):
    paths = [tmp_path / f"{task}.h5" for task in TASKS]
    for play, path in zip(PLAYS, paths, strict=True):
        write_recording(play, path)
    schedule = replace(PRESETS["small"].schedule, steps=100, batch_size=16)
    preset = replace(PRESETS["small"], schedule=schedule, frames=160, seeds=1)
    options = {"objectives": ["all", "untrained"], "workers": 1}
    (trained, _), (untrained, _) = first = list(train_resnets(paths, tmp_path, preset, **options))
    batch = samples.batch(samples.sample(PLAYS, 72, held_out=True, seed=0))
    found = scoring.scores(load_network(trained), batch, 0)
    assert found["Task accuracy"] == 1
    assert found["Orientation r²"] > 0.7
    assert found["Reward r²"] < 0.1  # it is noise
    assert scoring.scores(load_network(untrained), batch, 0) == {}
    written = trained.stat().st_mtime_ns
    assert list(train_resnets(paths[::-1], tmp_path, preset, **options)) == first
    assert trained.stat().st_mtime_ns == written
    with pytest.raises(InputError, match=r"other settings.*frames"):
        list(train_resnets(paths[1:], tmp_path, preset, **options))


def test_contrastive_accuracy_is_a_half_by_chance_and_one_at_best(monkeypatch):
    network = OBJECTIVES["contrastive"].build()
    batch = samples.batch(samples.sample(PLAYS, 16, held_out=True, seed=0), following=True)
    for odds, expected, within in [(torch.ones(16, 16), 0.5, 0.5), (torch.eye(16) - 0.5, 1, 1)]:
        monkeypatch.setattr(network, "match", lambda *_, odds=odds: odds)
        assert scoring.scores(network, batch, 0) == pytest.approx(
            {"Contrastive accuracy": expected, "Contrastive, within task": within}
        )


def test_zeroing_vision_changes_only_a_cloner_that_uses_it():
    network = OBJECTIVES["clone_both"].build()
    batch = samples.batch(samples.sample(PLAYS, 16, held_out=True, seed=0))
    assert not np.array_equal(*scoring.cloning_scores(network, batch).values())
    torch.nn.init.zeros_(network.vision.dense.weight)
    np.testing.assert_array_equal(*scoring.cloning_scores(network, batch).values())
