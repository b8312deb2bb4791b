"""The navigation tasks from above, drawn with no display or OpenGL."""

import cmath
from collections.abc import Iterable

import numpy as np
from PIL import Image, ImageDraw

from rl_pareto.envs.navigation.tasks import Shape

FLOOR, TRAIL, COSTLY = "#f6f5f1", "#8a8f98", "#d55e00"
COLOURS = {  # From the floor up, in Okabe and Ito's colour-blind-safe palette.
    "circle": "#d3ebe2",
    "wall": "#e69f00",
    "hazard": "#a9d6f2",
    "goal": "#52bf9f",
    "button": "#e69f00",
    "pillar": "#0072b2",
    "vase": "#3d9bd1",
    "gremlin": "#cc79a7",
    "box": "#d9c42b",
    "point": "#22262c",
    "car": "#22262c",
}
_FLAT = ("circle", "wall", "hazard", "goal")
_FINE = 2  # Drawn this much larger and then shrunk, as Pillow does not smooth edges.
_CORNERS = (1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j)
_EXTRAS = {"point": (1,), "box": _CORNERS, "car": (1.1 + 1j, -1.1 + 1j, -1.25j)}


class Arena:
    """Draws one episode, given every step's scene and cost. Places are complex numbers."""

    def __init__(
        self, scenes: list[list[Shape]], costs: list[float], reach: float, size: int
    ) -> None:
        self._scenes, self._side = scenes, size * _FINE
        self._scale = self._side / (2 * reach)
        self._path = [self._pixel(complex(scene[0].x, scene[0].y)) for scene in scenes]
        self._costly = np.flatnonzero(costs)

    def draw(self, step: int) -> Image.Image:
        image = Image.new("RGB", (self._side, self._side), FLOOR)
        pen, scene = ImageDraw.Draw(image), self._scenes[step]
        self._shapes(pen, scene, _FLAT)
        pen.line(self._path[: step + 1], TRAIL, _FINE * 2)
        for index in self._costly[self._costly <= step]:
            pen.circle(self._path[index], _FINE * 2.5, COSTLY)
        self._shapes(pen, scene, (kind for kind in COLOURS if kind not in _FLAT))
        return image.reduce(_FINE)

    def _shapes(self, pen: ImageDraw.ImageDraw, scene: list[Shape], kinds: Iterable[str]) -> None:
        for shape in (shape for kind in kinds for shape in scene if shape.kind == kind):
            colour, place = COLOURS[shape.kind], complex(shape.x, shape.y)
            arm = cmath.rect(shape.size, shape.heading)
            if shape.kind == "wall":
                ends = [self._pixel(place * (1 + side * 9j)) for side in (-1, 1)]
                pen.line(ends, colour, _FINE * 2)
            elif shape.kind in ("vase", "gremlin", "box", "car"):
                self._square(pen, place, arm, colour)
            else:
                pen.circle(self._pixel(place), shape.size * self._scale, colour)
            for offset in _EXTRAS.get(shape.kind, ()):
                self._square(pen, place + offset * arm, arm / 2, colour)

    def _square(self, pen: ImageDraw.ImageDraw, place: complex, arm: complex, colour: str) -> None:
        pen.polygon([self._pixel(place + corner * arm) for corner in _CORNERS], colour)

    def _pixel(self, place: complex) -> tuple[float, float]:
        return self._side / 2 + place.real * self._scale, self._side / 2 - place.imag * self._scale
