"""The scratch of the rows that join two links, beside that of `dynamics.scratch`."""

from functools import cache
from types import SimpleNamespace
from typing import Any

import warp as wp

from sim2real.physics.engines.aba.boxes import MOST_FOUND
from sim2real.spatial.types import TYPES


@cache
def _types(Real: Any) -> SimpleNamespace:
    Vec3: Any = TYPES[Real].Vec3
    Mat3: Any = TYPES[Real].Mat3
    Spatial: Any = TYPES[Real].Spatial

    @wp.struct
    class Placed:
        """A `Part` in this step."""

        centre: Vec3
        axes: Mat3

    @wp.struct
    class Found:
        """A candidate for a contact."""

        point: Vec3
        normal: Vec3
        gap: Real

    @wp.struct
    class Slot:
        """A contact whose force acts on b, and its opposite on a. All is zero in a lane that has none."""

        point: Vec3
        normal: Vec3
        weight: Real  # of each edge
        push: Real  # its aref at rest
        damped: Spatial  # b's motion against a's at the point, times the damping
        edges: Real
        sliding: Real  # the coefficients of friction
        sliding_across: Real
        turning: Vec3  # about the normal and the two tangents [m]
        link_a: Real
        link_b: Real
        body_a: Real
        body_b: Real

    @wp.struct
    class Unknown:
        """One coupled row in the small system."""

        free: Real  # its acceleration if no coupled row had a force
        mass: Real  # the reciprocal of its pivot; 0 unless it is in its middle zone
        force: Real
        scaled: Real  # scratch for a row of the factor

    @wp.struct
    class Contacts:
        placed: wp.array[Placed]
        found: wp.array[Found]
        slots: wp.array[Slot]  # and a spare one
        slot_values: wp.array2d[Real]  # the same memory

    @wp.struct
    class Coupling:
        """The rows `first` to `first` + `count` - 1, which `coupling` describes. Here they count from 0."""

        first: int
        count: int
        limbs: int  # the set of those that feel any of them
        geared: int  # 1 if some act on a servo and not on its backlash
        length: int  # of the chain
        chain: wp.array[int]  # the links of those limbs, last first, without a fixed base
        jacobian: wp.array2d[Real]  # by row and dof
        passed: wp.array2d[Real]  # by row and mode
        response: wp.array[Real]  # by mode
        gram: wp.array[Real]  # lower triangles, row after row
        factor: wp.array[Real]
        unknowns: wp.array[Unknown]

    return SimpleNamespace(**locals())


@cache
def workspace(
    Real: Any, num_links: int, num_dofs: int, num_parts: int, num_slots: int, num_rows: int
) -> SimpleNamespace:
    """`contacts(address)` and `coupling(address)` carve those structs from one block of `size` bytes."""
    t, size_of = _types(Real), wp.types.type_size_in_bytes
    Placed, Found, Slot, Unknown, Contacts, Coupling = t.Placed, t.Found, t.Slot, t.Unknown, t.Contacts, t.Coupling
    real, triangle, slots = size_of(Real), num_rows * (num_rows + 1) // 2, num_slots + 1
    slot_size = size_of(Slot) // real
    at_found = size_of(Placed) * num_parts
    at_slots = at_found + size_of(Found) * MOST_FOUND
    at_jacobian = at_slots + size_of(Slot) * slots
    at_passed = at_jacobian + real * num_rows * num_dofs
    at_response = at_passed + real * num_rows * num_dofs
    at_gram = at_response + real * num_dofs
    at_factor = at_gram + real * triangle
    at_unknowns = at_factor + real * triangle
    at_chain = at_unknowns + size_of(Unknown) * num_rows

    @wp.func
    def contacts(address: wp.uint64) -> Contacts:  # type: ignore[valid-type]
        work = Contacts()
        work.placed = wp.array(ptr=address, shape=(num_parts,), dtype=Placed)
        work.found = wp.array(ptr=address + wp.uint64(at_found), shape=(MOST_FOUND,), dtype=Found)
        work.slots = wp.array(ptr=address + wp.uint64(at_slots), shape=(slots,), dtype=Slot)
        work.slot_values = wp.array(ptr=address + wp.uint64(at_slots), shape=(slots, slot_size), dtype=Real)
        return work

    @wp.func
    def coupling(address: wp.uint64) -> Coupling:  # type: ignore[valid-type]
        c = Coupling()
        c.jacobian = wp.array(ptr=address + wp.uint64(at_jacobian), shape=(num_rows, num_dofs), dtype=Real)
        c.passed = wp.array(ptr=address + wp.uint64(at_passed), shape=(num_rows, num_dofs), dtype=Real)
        c.response = wp.array(ptr=address + wp.uint64(at_response), shape=(num_dofs,), dtype=Real)
        c.gram = wp.array(ptr=address + wp.uint64(at_gram), shape=(triangle,), dtype=Real)
        c.factor = wp.array(ptr=address + wp.uint64(at_factor), shape=(triangle,), dtype=Real)
        c.unknowns = wp.array(ptr=address + wp.uint64(at_unknowns), shape=(num_rows,), dtype=Unknown)
        c.chain = wp.array(ptr=address + wp.uint64(at_chain), shape=(num_links,), dtype=int)
        return c

    return SimpleNamespace(size=at_chain + 4 * num_links, contacts=contacts, coupling=coupling)
