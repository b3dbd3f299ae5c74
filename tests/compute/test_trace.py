"""Traced array code against the same code run by NumPy and torch."""

import numpy as np
import pytest
import torch
import warp as wp
from scipy import stats

from sim2real.compute.batch import Batch, Launch, Repeat, kernel
from sim2real.compute.trace.draws import Stream
from sim2real.compute.trace.nodes import Untraceable
from sim2real.compute.trace.recorder import Recorder

COUNT = 37
MATRIX = np.array([[1.0, 0.0], [0.5, -2.0], [0.0, 3.0]], np.float32)


class World:
    def __init__(self, width=None, count=COUNT, threads=1, seed=0):
        self.batch = Batch(count, width=width, threads=threads)
        self.stream = Stream(self.batch, seed)
        self.fields = [self.batch.field(name, np.zeros(size)) for name, size in (("x", 3), ("y", 3), ("out", 140))]
        self.x, self.y, self.out = (field.torch() for field in self.fields)
        for field, values in zip(self.fields, np.random.default_rng(0).normal(size=(2, count, 3)), strict=False):
            field.write(slice(None), values * (1, 2, 1))

    def record(self, code):
        with Recorder(self.batch, self.stream) as recorder:
            figures = code(self, recorder.rng)
        return recorder.recording(figures)

    def run(self, code, times=1, block=None):
        recording = self.record(code)
        self.batch.program([Repeat(times, recording.stages)], block)()
        return recording.take_figures(times)


def numpy_functions(y):
    doubled = y.astype(np.float32)
    doubled *= 2  # It is a copy.
    whole = y[:, :1].clip(-3, 2).astype(int)
    steps = np.interp(np.hstack([y, np.rint(y)]), (-1, 0, 0, 2), (0.5, 0, 1, 3))
    return doubled, np.take_along_axis(MATRIX, whole, axis=0), steps.astype(np.float32)


def many_functions(w, _):
    x, y = w.x, w.y
    first = x[:, :1]
    results = [
        *(2 - x, 3 / y, -x * y, x**2, x.abs() ** 1.5, x.abs().sqrt(), x.exp(), (y.abs() + 0.1).log(), x.sin(), y.cos()),
        *(x.tanh(), x.clamp(-1, 1).acos(), x.clamp(-1, 1).asin(), torch.atan2(x, y), x.floor(), y.round(), x.sign()),
        *(x.hypot(y), x.lerp(y, 0.3), torch.maximum(x, y), x.clamp(min=0), x.clip(max=y), x.nan_to_num(), x.relu()),
        *((x < y).float(), ((x >= 0) & ~(y > 0) | (x == y)).float(), torch.where(x > 0, 0.5, y), x.where(y > 0, y)),
        *(x @ torch.tensor(MATRIX), x.T[[2, 0]].T, x.sum(dim=1, keepdim=True), x.mean(dim=1)[:, None], first.clone()),
        *(x.amin(dim=1).unsqueeze(1), x.amax(dim=-1, keepdim=True), x.norm(dim=1, keepdim=True)),
        *((x > 0).any(dim=1, keepdim=True).float(), (x > 0).all(dim=1, keepdim=True).float()),
        *(((x > 0) + (y > 0) * (x > -1)).float(), (x > 0).float() + (y > 0)),
        torch.stack([x[:, 0], y[:, 1]], dim=1),
        torch.as_tensor(np.linalg.norm(np.minimum(x.cpu().numpy(), 0.5), axis=1, keepdims=True)),
        *map(torch.as_tensor, numpy_functions(y.cpu().numpy())),
    ]
    joined = torch.cat(results, dim=1)
    w.out[:, : joined.shape[1]] = joined


@pytest.mark.parametrize("width", [1, 4, 16])
def test_each_function_gives_what_torch_gives_even_for_a_nan(width):
    traced, real = World(width), World(width)
    for w in (traced, real):
        w.x[5, 1] = torch.nan
    traced.run(many_functions)
    many_functions(real, None)
    sound = np.arange(COUNT) != 5
    np.testing.assert_allclose(traced.out[sound], real.out[sound], rtol=1e-5, atol=2e-6)
    assert (traced.out[5].isnan() >= real.out[5].isnan()).all() and real.out[5].isnan().sum() > 20


@kernel
def _double(values: wp.array2d[float]) -> None:
    k, e = wp.tid()
    values[k, e] = 2.0 * values[k, e]


def test_views_ids_and_programs_act_in_the_order_of_the_code():
    def code(w, _):
        before, column = w.x + 0, w.x[:, 1]
        column.mul_(3)
        w.double()
        low = np.flatnonzero(w.y[:, 0].numpy() < -0.5)
        w.y[low] = before[low]
        w.y[low, 2] += w.x[low, 1]
        w.double()
        w.out[np.flatnonzero(column.numpy() > 9), :3] = 7.0
        w.out[:, 3:6] = before - w.x
        w.x.copy_(w.y)
        return {"mean": before[:, 0].mean(), "share": w.y.abs().sum(dim=0) / before.abs().nansum()}

    traced, real = World(), World()
    for w in (traced, real):
        w.double = w.batch.program([Launch(_double, [w.fields[0]], 3)])
    figures, expected = traced.run(code), code(real, None)
    for ours, theirs in zip(traced.fields, real.fields, strict=True):
        np.testing.assert_allclose(ours.numpy(), theirs.numpy(), rtol=1e-6, atol=1e-6)
    assert 0 < (real.out[:, 0] == 7).sum() < COUNT
    for name, value in expected.items():
        np.testing.assert_allclose(figures[name], value, rtol=1e-5)


def draw(w, rng):
    count = len(w.x)
    columns = [rng.random(count), rng.uniform(-2, 3, count), rng.normal(size=count), rng.integers(5, size=count)]
    w.out[:, 5:10] = w.out[:, :5]
    w.out[:, :5] = torch.as_tensor(np.column_stack([*columns, rng.choice([10.0, 20.0, 40.0], count)]))


def test_draws_have_their_distributions_and_are_independent():
    w = World(count=20_000)
    w.run(draw, times=2)
    drawn = w.out[:, :10].numpy()
    for column, law in enumerate([stats.uniform(), stats.uniform(-2, 5), stats.norm()]):
        assert stats.kstest(drawn[:, column], law.cdf).pvalue > 1e-3
    for column, outcomes in ((3, range(5)), (4, [10, 20, 40])):
        values, counts = np.unique(drawn[:, column], return_counts=True)
        assert values.tolist() == list(outcomes) and stats.chisquare(counts).pvalue > 1e-3
    with_neighbours = np.hstack([drawn, np.roll(drawn, 1, axis=0)])
    assert np.abs(np.corrcoef(with_neighbours.T) - np.eye(20)).max() < 0.03


def test_draws_depend_on_the_seed_but_not_on_threads_or_blocks():
    worlds = [World(count=300), World(count=300, threads=16), World(count=300, threads=2), World(count=300, seed=1)]
    for w, block in zip(worlds, (None, None, 32, None), strict=True):
        w.run(draw, 3, block)
    assert [torch.equal(w.out, worlds[0].out) for w in worlds] == [True, True, True, False]


@pytest.mark.parametrize(
    "code",
    [
        lambda w, _: w.x.sub_(w.x.mean(dim=0)),
        lambda w, _: w.x.copy_(w.x[[1, 0]]),
        lambda w, _: w.x[0].zero_(),
        lambda w, _: w.x.zero_() if w.y.sum() > 0 else None,
        lambda w, _: w.x.add_(float(w.y[:, 0].amax())),
        lambda w, _: w.x.copy_(w.y.sort(dim=1)),
        lambda w, _: w.x[:, 0].copy_(torch.arange(len(w.x))),
        lambda w, rng: w.x.add_(rng.random(3)),
        lambda w, _: {"mean": w.x[np.flatnonzero(w.y[:, 0] > 0)].mean()},
        lambda w, _: {"each": w.x[:, 0]},
        lambda w, _: {"share": w.x[:, 0].sum() / len(w.x)},
        lambda w, _: w.x.copy_(np.round(w.y.numpy(), 2)),
    ],
)
def test_what_a_kernel_over_single_environments_cannot_do_is_refused(code):
    w = World()
    before = w.x.clone()
    with pytest.raises(Untraceable):
        w.record(lambda *args: figures if isinstance(figures := code(*args), dict) else None)
    assert torch.equal(w.x, before) and w.batch.tracing.recorder is None


def test_ids_stay_as_they_were_found_when_their_flag_is_cleared():
    def clear(w, _):
        ids = np.flatnonzero(w.out[:, 0].numpy())
        w.out[ids, 0] = 0.0
        w.out[ids, 1] = 1.0

    w = World()
    w.out[::3, 0] = 1.0
    w.run(clear)
    assert not w.out[:, 0].any() and np.flatnonzero(w.out[:, 1]).tolist() == list(range(0, COUNT, 3))
