"""Where a box touches a ball or another box.

These give the contacts that MuJoCo 2.3.3 gives, since the benchmark's behaviour follows from them.
Later versions differ: in 2.3.3 a face contact between boxes reports half its depth, and an edge
contact can miss a corner, or report points well outside the overlap.
"""

import math
from typing import NamedTuple

from rl_pareto.envs.navigation.contacts import add_contact
from rl_pareto.envs.navigation.island import SMOOTH
from rl_pareto.envs.navigation.state import Record, Solid, first
from rl_pareto.envs.navigation.vectors import (
    Axes,
    Vec,
    compiled,
    cross,
    dot,
    least,
    most,
    negatives,
    roots,
    signs,
    spread,
    to_local,
    to_world,
    unit,
    vec,
    vec4,
)


class _Face(NamedTuple):
    """The face that contacts are clipped to: |x| ≤ half[0], |y| ≤ half[1], z = 0 in its frame."""

    centre: Vec
    axes: Axes
    half: Vec
    normal: Vec
    """Of the contacts, in the world."""


@compiled
def gap_to_box(point: Vec, box: Solid) -> Vec:
    """From a point to the nearest point of the box, in the box's frame."""
    local = to_local(box.axes, point - box.centre)
    return least(most(local, -box.half), box.half) - local


@compiled
def _basis(axis: int) -> Vec:
    return abs(vec4(0.0, 1.0, 2.0, 9.0) - axis) < 0.5


@compiled
def ball_and_box(centre: Vec, radius: float, box: Solid) -> tuple[Vec, Vec, float]:
    """The point, the normal from ball to box, and the distance, which is negative in contact."""
    gap = gap_to_box(centre, box)
    squared = dot(gap, gap)
    if squared >= radius * radius:
        return centre, centre, 0.0
    if squared > 1e-30:
        length = math.sqrt(squared)
        normal = to_world(box.axes, gap) / length
        return centre + normal * ((radius + length) / 2), normal, length - radius
    local = to_local(box.axes, centre - box.centre)
    depth = box.half - abs(local)
    axis = 0 if depth[0] <= min(depth[1], depth[2]) else 1 if depth[1] <= depth[2] else 2
    normal = to_world(box.axes, -signs(local) * _basis(axis))
    return centre + normal * ((radius - depth[axis]) / 2), normal, -radius


@compiled
def _emit(island: Record, face: _Face, point: Vec, distance: float) -> None:
    add_contact(island, face.centre + to_world(face.axes, point), face.normal, distance, SMOOTH)


@compiled
def _face_of(box: Solid, axis: int, side: float, normal: Vec) -> _Face:
    """The frame's x and y decide the order of the corners, which `_edge_contacts` depends on."""
    i, j = 2 if axis == 0 else 0, 2 if axis == 1 else 1
    x = box.axes[i] * (-side if axis == 0 else side if axis == 2 else 1.0)
    y, out = box.axes[j] * (-side if axis == 1 else 1.0), box.axes[axis] * side
    half = vec(box.half[i], box.half[j], 0.0)
    return _Face(box.centre + out * box.half[axis], (x, y, out), half, normal)


@compiled
def _outline(corner: Vec, u: Vec, v: Vec, axis: int) -> tuple[Vec, Vec]:
    """One coordinate of a parallelogram's vertices, and of the sides that leave them."""
    a, b = u[axis], v[axis]
    return corner[axis] + vec4(0.0, a, a + b, b), vec4(a, b, -a, -b)


@compiled
def _border_crossings(
    island: Record, face: _Face, corner: Vec, u: Vec, v: Vec, sides: int, slant: Vec, scale: float
) -> None:
    """Where a parallelogram's sides, cast along `slant` onto the face, cross its border.

    Args:
        sides: which of the four to try, as bits.
        slant: a direction whose z is 1.
        scale: a contact's distance for each unit of height.
    """
    z, dz = _outline(corner, u, v, 2)
    flat = corner - slant * corner[2], u - slant * u[2], v - slant * v[2]
    for axis in range(2):
        across, d_across = _outline(flat[0], flat[1], flat[2], axis)
        along, d_along = _outline(flat[0], flat[1], flat[2], 1 - axis)
        usable = sides & negatives(1e-15 - abs(d_across))
        rate = 1.0 / (d_across + (abs(d_across) < 1e-15))
        for side in range(2):
            border = face.half[axis] * (2 * side - 1)
            t = (border - across) * rate
            at, height = along + t * d_along, z + t * dz
            inside = least(least(t, 1.0 - t), face.half[1 - axis] - abs(at))
            hits = usable & negatives(height) & ~negatives(inside)
            while hits:
                i = first(hits)
                hits &= hits - 1
                point = vec(at[i], border, 0.0) if axis else vec(border, at[i], 0.0)
                _emit(island, face, point + slant * (height[i] / 2), height[i] * scale)


@compiled
def _face_corners(face: _Face, corner: Vec, u: Vec, v: Vec) -> tuple[Vec, Vec, Vec, Vec, float]:
    """The face's corners (x, y) seen from above, as corner + (s·u + t·v) / area."""
    x, y = face.half[0] * vec4(-1.0, -1.0, 1.0, 1.0), face.half[1] * vec4(-1.0, 1.0, -1.0, 1.0)
    dx, dy, area = x - corner[0], y - corner[1], u[0] * v[1] - u[1] * v[0]
    return x, y, dx * v[1] - dy * v[0], dy * u[0] - dx * u[1], area


@compiled
def _outside(t: Vec) -> int:
    return negatives(least(t, 1.0 - t))


@compiled
def _face_contacts(island: Record, face: _Face, box: Solid) -> None:
    """Clip the lowest corner of `box`, and the shallow edges that leave it, to the face."""
    corner = to_local(face.axes, box.centre - face.centre)
    u = v = spread(0.0)
    edges = 0
    for axis in range(3):
        direction = to_local(face.axes, box.axes[axis])
        rising = direction * (-box.half[axis] if direction[2] < 0 else box.half[axis])
        corner -= rising
        if abs(direction[2]) < 0.5:
            u, v = (u, 2.0 * rising) if edges else (2.0 * rising, v)
            edges += 1
    _emit(island, face, corner * vec(1.0, 1.0, 0.5), corner[2] / 2)
    if edges == 0:
        return
    sides, vertices = (0b1111, 0b1110) if edges == 2 else (0b0001, 0b0010)
    _border_crossings(island, face, corner, u, v, sides, vec(0.0, 0.0, 1.0), 0.5)
    x, y, z = (
        _outline(corner, u, v, 0)[0],
        _outline(corner, u, v, 1)[0],
        _outline(corner, u, v, 2)[0],
    )
    hits = vertices & negatives(most(most(abs(x) - face.half[0], abs(y) - face.half[1]), z))
    for group in range(edges):
        if group:
            x, y, s, t, area = _face_corners(face, corner, u, v)
            s, t = s / area, t / area
            z = corner[2] + s * u[2] + t * v[2]
            hits = negatives(z) & ~(_outside(s) | _outside(t))
        while hits:
            i = first(hits)
            hits &= hits - 1
            _emit(island, face, vec(x[i], y[i], z[i] / 2), z[i] / 2)


@compiled
def _edge_contacts(island: Record, face: _Face, box: Solid, edge: int) -> None:
    """Cast the nearest side of `box` that holds an edge along axis `edge` onto the face."""
    facing = to_local(box.axes, face.normal)
    wide, near = (1, 2) if edge == 0 else (0, 2) if edge == 1 else (1, 0)
    if abs(facing[near]) < abs(facing[wide]):
        wide, near = near, wide
    toward = -signs(facing) * box.half
    u = to_local(face.axes, box.axes[edge]) * (-2 * box.half[edge])
    v = to_local(face.axes, box.axes[wide]) * (-2 * toward[wide])
    middle = box.centre + box.axes[near] * toward[near]
    corner = to_local(face.axes, middle - face.centre) - 0.5 * (u + v)
    normal = to_local(face.axes, face.normal)
    scale = 1.0 / normal[2]
    slant = normal * scale

    before = island.contacts
    _border_crossings(island, face, corner, u, v, 0b1111, slant, scale)
    crossed = island.contacts > before

    # Without a crossing, points that miss in only one direction count too.
    flat = corner - slant * corner[2], u - slant * u[2], v - slant * v[2]
    x, y, s, t, area = _face_corners(face, flat[0], flat[1], flat[2])
    for i in range(4):
        shares = vec(s[i], t[i], 0.0) / area
        if _outside(shares) if crossed else _outside(shares) == 0b11:
            continue
        shares = least(most(shares, 0.0), 1.0)
        on_face, on_box = vec(x[i], y[i], 0.0), corner + u * shares[0] + v * shares[1]
        squared = dot(on_box - on_face, on_box - on_face)
        if on_box[2] < 0:
            _emit(island, face, 0.5 * (on_face + on_box), -math.sqrt(squared))
        area = max(squared, 1e-100)  # A slip in MuJoCo 2.3.3, which hides most later corners.

    x, y = _outline(flat[0], flat[1], flat[2], 0)[0], _outline(flat[0], flat[1], flat[2], 1)[0]
    z = _outline(corner, u, v, 2)[0]
    past_x, past_y = negatives(face.half[0] - abs(x)), negatives(face.half[1] - abs(y))
    missed = past_x | past_y if crossed else past_x & past_y if island.contacts > before else 0
    hits = negatives(z) & ~missed
    while hits:
        i = first(hits)
        hits &= hits - 1
        cast = vec(x[i], y[i], 0.0)
        on_face = least(most(cast, -face.half), face.half)
        distance = -math.sqrt(dot(cast - on_face, cast - on_face) + (z[i] * scale) ** 2)
        _emit(island, face, 0.5 * (on_face + cast + slant * z[i]), distance)


@compiled
def _next(a: Vec) -> Vec:
    return vec(a[1], a[2], a[0])


@compiled
def _edge_overlaps(p: Vec, q: Vec, r: Vec, half: Vec, offset: Vec, other: Vec) -> Vec:
    """The overlap along e × each axis of the other box, where e is this box's x.

    Args:
        p, q, r: the x, y and z of the other box's three axes.
    """
    length = roots(q * q + r * r)
    later, last = _next(other), _next(_next(other))
    extent = later * _next(_next(abs(p))) + last * _next(abs(p))
    overlap = half[1] * abs(r) + half[2] * abs(q) + extent - abs(offset[2] * q - offset[1] * r)
    parallel = length < 1e-15
    return overlap / (length + parallel) + 9.0 * parallel


@compiled
def box_and_box(island: Record, a: Solid, b: Solid) -> None:
    """Find the direction of least overlap, then the contacts. Normals point from a to b."""
    apart = b.centre - a.centre
    in_a, in_b = to_local(a.axes, apart), to_local(b.axes, apart)
    x, y, z = to_local(b.axes, a.axes[0]), to_local(b.axes, a.axes[1]), to_local(b.axes, a.axes[2])
    spans = abs(x), abs(y), abs(z)
    faces_a = a.half + to_local(spans, b.half) - abs(in_a)
    faces_b = b.half + to_world(spans, a.half) - abs(in_b)
    if negatives(least(faces_a, faces_b)):
        return
    edges = (
        _edge_overlaps(x, y, z, a.half, in_a, b.half),
        _edge_overlaps(y, z, x, _next(a.half), _next(in_a), b.half),
        _edge_overlaps(z, x, y, _next(_next(a.half)), _next(_next(in_a)), b.half),
    )
    if negatives(least(least(edges[0], edges[1]), edges[2])):
        return

    depth, axis, on_b, edge = 9.0, 0, False, -1
    for i in range(3):
        if faces_a[i] < depth:
            depth, axis, on_b = faces_a[i], i, False
        if faces_b[i] < depth:
            depth, axis, on_b = faces_b[i], i, True
    for i in range(3):
        for j in range(3):
            if edges[i][j] < depth * (1 - 1e-12):
                depth, axis, edge = edges[i][j], i, j

    if edge >= 0:
        normal = unit(cross(a.axes[axis], b.axes[edge]))
        normal *= -1.0 if dot(normal, apart) < 0 else 1.0
        facing = to_local(a.axes, normal)
        wide, near = (1, 2) if axis == 0 else (0, 2) if axis == 1 else (1, 0)
        near = wide if abs(facing[near]) < abs(facing[wide]) else near
        _edge_contacts(island, _face_of(a, near, signs(facing)[near], normal), b, edge)
    else:
        owner, other, side = (b, a, signs(in_b)[axis]) if on_b else (a, b, signs(in_a)[axis])
        face = _face_of(owner, axis, -side if on_b else side, owner.axes[axis] * side)
        _face_contacts(island, face, other)
