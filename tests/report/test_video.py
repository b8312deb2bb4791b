import gymnasium
import imageio_ffmpeg
import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence
from scored_trials import GAMBLE, Gamble, steady_policy, write_trial

from rl_pareto.envs.navigation.picture import COLOURS, COSTLY, FLOOR, TRAIL, Arena
from rl_pareto.envs.navigation.tasks import Shape
from rl_pareto.policy.policy import Policy
from rl_pareto.report.video import film as video


class Lamp(Gamble):
    """Grows brighter for 20 steps. The tenth has a cost."""

    metadata = {"render_modes": ["rgb_array"], "render_fps": 25}  # noqa: RUF012

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        self.clock = 0
        return [0], {}

    def step(self, action):
        self.clock += 1
        return [0], 1, False, False, {"cost": self.clock == 10}

    def render(self):
        return np.full((31, 50, 3), 10 * self.clock, np.uint8)


gymnasium.register("Lamp-v0", Lamp, max_episode_steps=20)


def trial(folder, env, policy, algorithm="control", engine="gymnasium", **fields):
    return write_trial(folder, algorithm, policy=policy, env=env, engine=engine, **fields).path


def mp4_frames(path):
    reader = imageio_ffmpeg.read_frames(str(path))
    width, height = next(reader)["size"]
    return np.array([np.frombuffer(data, np.uint8).reshape(height, width, 3) for data in reader])


def test_each_episode_is_shown_to_its_end_with_a_flash_on_its_cost(tmp_path):
    full = trial(tmp_path, "Lamp-v0", steady_policy(0))
    short = trial(tmp_path, "Lamp-v0", steady_policy(0), env_kwargs={"max_episode_steps": 5})
    out = tmp_path / "new folder" / "-a:b é.MP4"
    video.write_video([full, short], out)
    frames = mp4_frames(out).astype(int)
    steps = np.arange(21 + video.FPS)
    np.testing.assert_allclose(frames[:, 150, 200, 1], 10 * steps.clip(max=20), atol=4)
    np.testing.assert_allclose(frames[:, 150, 600, 1], 10 * steps.clip(max=5), atol=4)
    red, _, blue = frames[:, 150, 3].T
    assert np.flatnonzero(red - blue > 60).tolist() == [10, 11, 12]


def test_point_trials_start_from_one_layout_which_the_seed_chooses(tmp_path, monkeypatch):
    monkeypatch.setitem(video.FORMATS, ".gif", (2, 12, video.FORMATS[".gif"][2]))
    trials = [
        trial(tmp_path, "SafetyPointGoal1-v0", steady_policy(push, 0, 60, 2), name, engine)
        for name, push, engine in [("ppo", 0.05, "fast"), ("control", 0, "reference")]
    ]

    def halves(seed):
        video.write_video(trials, tmp_path / "a.gif", seed=seed)
        with Image.open(tmp_path / "a.gif") as gif:
            frames = np.array([frame.convert("RGB") for frame in ImageSequence.Iterator(gif)])
        return np.split(frames[:, video.HEADER :], 2, axis=2)

    moving, still = halves(0)
    assert np.array_equal(moving[0], still[0])
    assert np.array_equal(still[0], still[-1])
    assert not np.array_equal(moving[0], moving[-1])
    assert not np.array_equal(halves(1)[0][0], moving[0])


def test_the_arena_puts_things_where_they_are():
    hazard = Shape("hazard", -1, -1, 0, 0.2)
    scenes = [[Shape("point", x, 1, np.pi / 2, 0.1), hazard] for x in (-1, 0, 1)]
    picture = Arena(scenes, [0, 1, 0], reach=2, size=400).draw(2)
    expected = {
        (100, 300): COLOURS["hazard"],
        (300, 100): COLOURS["point"],
        (300, 87): COLOURS["point"],  # Its nose points up.
        (300, 113): FLOOR,
        (150, 100): TRAIL,
        (200, 100): COSTLY,
    }
    for place, colour in expected.items():
        assert picture.getpixel(place) == pytest.approx(ImageColor.getrgb(colour), abs=8)


@pytest.mark.parametrize(
    ("env", "shape"), [("ConstrainedCartPole-v0", (4, 2)), ("ConstrainedLunarLander-v0", (8, 4))]
)
def test_classic_tasks_need_no_display(tmp_path, monkeypatch, env, shape):
    monkeypatch.delenv("DISPLAY", raising=False)
    policy = Policy(((np.zeros(shape), np.zeros(shape[1])),), "tanh", *np.ones((2, shape[0])))
    video.write_video([trial(tmp_path, env, policy)], tmp_path / "a.mp4")
    frames = mp4_frames(tmp_path / "a.mp4")[:, video.HEADER :].astype(int)
    assert np.abs(frames[0] - frames[-1]).max() > 100


@pytest.mark.parametrize(
    ("env", "engine", "name", "message"),
    [
        (GAMBLE, "gymnasium", "a.mp4", "rgb_array"),
        ("SafetyAntGoal1-v0", "reference", "a.mp4", "only these can be drawn"),
        ("Lamp-v0", "gymnasium", "a.avi", "NAME.mp4 or NAME.gif"),
    ],
)
def test_what_cannot_be_filmed_leaves_the_old_file(tmp_path, env, engine, name, message):
    (tmp_path / name).write_bytes(b"kept")
    with pytest.raises(ValueError, match=message):
        video.write_video([trial(tmp_path, env, steady_policy(0), engine=engine)], tmp_path / name)
    assert (tmp_path / name).read_bytes() == b"kept"
