"""Where a cylinder touches a solid, by Minkowski portal refinement (Snethen's XenoCollide).

Along an edge, which point the search ends on decides how a box tips. So this takes the path that
MuJoCo 2.3.3 takes, to the same tolerance, instead of solving the geometry in closed form.
"""

import math

from rl_pareto.envs.navigation.boxes import gap_to_box
from rl_pareto.envs.navigation.state import BALL, BOX, Solid
from rl_pareto.envs.navigation.vectors import (
    Vec,
    compiled,
    cross,
    dot,
    to_local,
    to_world,
    unit,
    vec,
)

_TOLERANCE = 1e-6
_MAX_REFINEMENTS = 50
_ZERO = 2.220446049250313e-16

Vertex = tuple[Vec, Vec]
"""A point of each shape, as their difference and their sum."""


@compiled
def _farthest(solid: Solid, direction: Vec) -> Vec:
    local = to_local(solid.axes, direction)
    if solid.kind == BOX:
        local = (-local < 0.0) - (local < 0.0)
    elif solid.kind == BALL:
        local = unit(local)
    else:
        level = math.sqrt(local[0] ** 2 + local[1] ** 2)
        end = (-local < -1e-14 * level) - (local < -1e-14 * level)  # 0 if level, to rounding.
        local = vec(local[0], local[1], 0.0) / max(level, 1e-100) + vec(0.0, 0.0, end[2])
    return solid.centre + to_world(solid.axes, solid.half * local)


@compiled
def _support(shapes: tuple[Solid, Solid], direction: Vec) -> Vertex:
    """The farthest point of the first less the second."""
    a, b = _farthest(shapes[0], direction), _farthest(shapes[1], -direction)
    return a - b, a + b


@compiled
def _nearest_on_segment(a: Vec, b: Vec) -> Vec:
    side = b - a
    return a + side * min(max(-dot(a, side) / max(dot(side, side), 1e-100), 0.0), 1.0)


@compiled
def _nearest_on_triangle(a: Vec, b: Vec, c: Vec, normal: Vec) -> Vec:
    if min(dot(cross(a, b), normal), dot(cross(b, c), normal), dot(cross(c, a), normal)) >= 0:
        return normal * dot(a, normal)
    best = _nearest_on_segment(a, b)
    for point in _nearest_on_segment(a, c), _nearest_on_segment(b, c):
        if dot(point, point) < dot(best, best):
            best = point
    return best


@compiled
def _penetration(shapes: tuple[Solid, Solid]) -> tuple[Vec, Vec]:
    """A point in both shapes, and the second's way out: zero if they are apart."""
    inner = shapes[0].centre - shapes[1].centre, shapes[0].centre + shapes[1].centre
    v0 = inner[0]
    apart = v0, vec(0.0, 0.0, 0.0)

    # Find a triangle, the portal, through which the ray from `inner` to the origin leaves.
    direction = unit(-v0)
    p1 = _support(shapes, direction)
    if dot(p1[0], direction) < _ZERO:
        return apart
    direction = cross(v0, p1[0])
    if dot(direction, direction) < _ZERO:
        return 0.5 * p1[1], p1[0]
    direction = unit(direction)
    p2 = p3 = _support(shapes, direction)
    if dot(p2[0], direction) < _ZERO:
        return apart
    if dot(cross(p1[0] - v0, p2[0] - v0), v0) > 0:
        p1, p2 = p2, p1
    for _ in range(_MAX_REFINEMENTS):
        direction = cross(p1[0] - v0, p2[0] - v0)
        p3 = _support(shapes, direction)
        if dot(p3[0], unit(direction)) < _ZERO:
            return apart
        if dot(cross(p1[0], p3[0]), v0) <= -_ZERO:
            p2 = p3
        elif dot(cross(p3[0], p2[0]), v0) <= -_ZERO:
            p1 = p3
        else:
            break

    # Push the portal out to the surface.
    for _ in range(2 * _MAX_REFINEMENTS):
        direction = cross(p2[0] - p1[0], p3[0] - p1[0])
        p4, direction = _support(shapes, direction), unit(direction)
        portal, surface = dot(p1[0], direction), dot(p4[0], direction)
        settled = surface - portal <= _TOLERANCE
        if portal <= -_ZERO and (settled or surface <= -_ZERO):
            return apart
        if settled:
            break
        split = cross(p4[0], v0)
        if dot(p1[0], split) > 0:
            p1, p3 = (p4, p3) if dot(p2[0], split) > 0 else (p1, p4)
        else:
            p1, p2 = (p1, p4) if dot(p3[0], split) > 0 else (p4, p2)

    # The origin's barycentric weights give a point of both shapes.
    v1, v2, v3 = p1[0], p2[0], p3[0]
    w0, w1 = dot(cross(v1, v2), v3), dot(cross(v3, v2), v0)
    w2, w3 = dot(cross(v0, v1), v3), dot(cross(v2, v1), v0)
    if w0 + w1 + w2 + w3 < _ZERO:
        w0, w1 = 0.0, dot(cross(v2, v3), direction)
        w2, w3 = dot(cross(v3, v1), direction), dot(cross(v1, v2), direction)
    point = (inner[1] * w0 + p1[1] * w1 + p2[1] * w2 + p3[1] * w3) * (0.5 / (w0 + w1 + w2 + w3))
    return point, _nearest_on_triangle(v1, v2, v3, direction)


@compiled
def _surface_normal(solid: Solid, point: Vec) -> Vec:
    """Outwards, where the surface is round; otherwise zero."""
    offset, radius, length = point - solid.centre, solid.half[0], solid.half[2]
    if solid.kind == BALL:
        return unit(offset)
    along = dot(offset, solid.axes[2])
    level = offset - solid.axes[2] * along
    to_end, to_wall = length - abs(along), abs(radius - math.sqrt(dot(level, level)))
    is_round = solid.kind != BOX and to_end >= max(0.05 * length, 0.25 * to_wall)
    return unit(level) * (1.0 if is_round else 0.0)


@compiled
def convex_contact(a: Solid, b: Solid) -> tuple[Vec, Vec, float]:
    """The point, the normal from a to b, and the distance, which is negative in contact."""
    # Most near misses have a wall between the two that is easy to find.
    axis, length = a.axes[2], a.half[2]
    along = min(max(dot(b.centre - a.centre, axis), -length), length)
    out = to_world(b.axes, gap_to_box(a.centre + axis * along, b))
    out -= axis * (dot(out, axis) * (abs(along) < length))
    if dot(_support((a, b), out)[0], out) < 0:
        return a.centre, out, 0.0

    point, way_out = _penetration((a, b))
    normal = _surface_normal(a, point) - _surface_normal(b, point)
    normal = unit(normal if dot(normal, normal) > 0 else way_out)
    return point, normal, -math.sqrt(dot(way_out, way_out))
