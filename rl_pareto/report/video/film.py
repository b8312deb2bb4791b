"""Film trials' policies side by side, with their running return and cost."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from itertools import chain, islice
from pathlib import Path
from typing import Any

import imageio_ffmpeg
import matplotlib
from PIL import Image, ImageDraw, ImageFont

from rl_pareto.envs.navigation.picture import COSTLY
from rl_pareto.names import title
from rl_pareto.report.video.clips import WIDTH, Clip, clips
from rl_pareto.store.folder import Folder
from rl_pareto.store.trials import Record, open_trial
from rl_pareto.user_code.watchdog import watching

MAX_TRIALS, COLUMNS = 12, 4
FPS, FLASH_FRAMES = 25, 3
HEADER, GAP = 52, 4
INK, FAINT = "#22262c", "#666c75"

_PALETTE = "split[a][b];[a]palettegen=64[p];[b][p]paletteuse=dither=none:diff_mode=rectangle"
FORMATS: dict[
    str, tuple[int, int, dict[str, Any]]
] = {  # Playing speed, most frames, and the encoder's options.
    ".mp4": (1, 600 * FPS, {"quality": 7, "output_params": ["-preset", "veryfast"]}),
    ".gif": (
        2,
        20 * FPS,
        {"codec": "gif", "pix_fmt_out": "pal8", "output_params": ["-vf", _PALETTE]},
    ),
}


def write_video(trial_dirs: Sequence[str | Path], out: str | Path, *, seed: int = 0) -> None:
    """Write one episode of each trial, all from the same start, as MP4 or GIF by `out`'s name."""
    out = Path(out)
    if out.suffix.lower() not in FORMATS:
        raise ValueError(f"Name the file NAME.mp4 or NAME.gif, not {out}.")
    if not 1 <= len(trial_dirs) <= MAX_TRIALS:
        raise ValueError(f"A video shows 1 to {MAX_TRIALS} trials, not {len(trial_dirs)}.")
    if seed < 0:
        raise ValueError(f"The seed must be 0 or more, not {seed}.")
    speed, most_frames, options = FORMATS[out.suffix.lower()]
    trials = [open_trial(folder) for folder in trial_dirs]
    with ExitStack() as stack:
        modules = {name for trial in trials for name in trial.record.code.get("env", ())}
        stack.enter_context(watching(modules, max(trial.record.timeout for trial in trials)))
        episodes = clips(trials, seed, stack)
        rate = episodes[0].rate * speed
        stride = max(1, round(rate / FPS))
        titles = _titles([trial.record for trial in trials])
        panels = [
            _panels(clip, caption, trial.record.limits[0].limit, stride)
            for clip, caption, trial in zip(episodes, titles, trials, strict=True)
        ]
        frames = islice(_side_by_side(panels), most_frames)
        first = next(frames)
        draft = Path(stack.enter_context(tempfile.TemporaryDirectory()), f"video{out.suffix}")
        encoder = imageio_ffmpeg.write_frames(
            str(draft), first.size, fps=rate / stride, macro_block_size=2, **options
        )
        with closing(encoder):
            next(encoder)
            for frame in chain([first], frames):
                encoder.send(frame.tobytes())
        Folder.at(out.parent).write(out.name, draft.read_bytes())


def _titles(records: list[Record]) -> list[str]:
    """Each trial's method and environment, and whichever of its seed and settings differ."""
    facts = [{"seed": record.seed} | record.overrides for record in records]
    titles = []
    for record, own in zip(records, facts, strict=True):
        varied = [f"{k} {v}" for k, v in own.items() if any(other.get(k) != v for other in facts)]
        method, env = (name.rpartition(":")[2] for name in (record.algorithm, record.env))
        titles.append("  ·  ".join([title(method), *varied, env]))
    return titles


def _panels(clip: Clip, caption: str, limit: float, stride: int) -> Iterator[Image.Image]:
    """A captioned picture of every `stride`-th step and of the last. A cost lights its border."""
    fonts = Path(matplotlib.get_data_path(), "fonts", "ttf")
    bold = ImageFont.truetype(fonts / "DejaVuSans-Bold.ttf", 15)
    digits = ImageFont.truetype(fonts / "DejaVuSansMono.ttf", 13)
    header = Image.new("RGB", (WIDTH, HEADER), "white")
    ImageDraw.Draw(header).text((8, 7), caption, INK, bold)
    spent, flash, moments = 0.0, 0, [next(clip.moments)]
    while moments:
        step, total_return, total_cost = moments[-1]
        flash = FLASH_FRAMES if total_cost > spent else max(0, flash - 1)
        spent, picture = total_cost, clip.draw(step)
        panel = Image.new("RGB", (WIDTH, HEADER + picture.height), "white")
        panel.paste(header)
        panel.paste(picture, ((WIDTH - picture.width) // 2, HEADER))
        pen = ImageDraw.Draw(panel)
        pen.text((8, 30), f"return {_number(total_return)}", INK, digits)
        spending = f"cost {_number(total_cost)} of {limit:g}"
        pen.text((145, 30), spending, COSTLY if total_cost > limit else INK, digits)
        pen.text((WIDTH - 8, 30), f"step {step}", FAINT, digits, "ra")
        if flash:
            pen.rectangle((0, HEADER, WIDTH - 1, panel.height - 1), None, COSTLY, 3 * flash)
        yield panel
        moments = list(islice(clip.moments, stride))


def _number(value: float) -> str:
    """At most one decimal, which keeps a running total readable, unless that would hide it."""
    return f"{round(value, 1):g}" if abs(value) >= 0.1 else f"{value:.1g}"


def _side_by_side(streams: list[Iterator[Image.Image]]) -> Iterator[Image.Image]:
    """An episode that has ended holds its last picture, and all of them do for a second more."""
    panels = [next(stream) for stream in streams]
    rows = -(-len(panels) // COLUMNS)
    columns = -(-len(panels) // rows)
    across, down = WIDTH + GAP, (max(panel.height for panel in panels) + GAP + 1) // 2 * 2
    still = 0
    while still <= FPS:
        frame = Image.new("RGB", (across * columns, down * rows), "white")
        for index, panel in enumerate(panels):
            frame.paste(panel, (index % columns * across + GAP // 2, index // columns * down))
        yield frame
        fresh = [next(stream, None) for stream in streams]
        panels = [new or old for new, old in zip(fresh, panels, strict=True)]
        still += not any(fresh)
