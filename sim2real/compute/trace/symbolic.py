"""Arrays of nodes that stand in for NumPy arrays and torch tensors while code is traced."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NoReturn, Protocol

import numpy as np

from sim2real.compute.trace.functions import ALIASES, KEYWORDS, as_cells, each
from sim2real.compute.trace.nodes import TWINS, Untraceable


class Tracer(Protocol):
    functions: dict[str, Callable[..., Any]]

    def cells(self, value: Any) -> Any:
        """With every array in it, symbolic or not, as a NumPy array."""

    def filled(self, shape: Any, value: float) -> "Symbolic":
        """A new array, with the twins in the place of the environments."""


class Ids:
    """What `np.flatnonzero` gives in a trace: the environments in which `mask` holds. It indexes a first axis."""

    def __init__(self, mask: np.ndarray) -> None:
        if mask.shape != (TWINS,):
            raise Untraceable("np.flatnonzero is not of one value for each environment")
        self.mask = mask.copy()  # It may be a view of a buffer that is then changed by these ids.

    def __len__(self) -> int:
        return TWINS


class Symbolic:
    """A view shares its `cells` with its source, so changes in place act as they do on real arrays."""

    __slots__ = ("cells", "tracer")
    __hash__ = object.__hash__

    def __init__(self, tracer: Tracer, cells: Any) -> None:
        self.tracer, self.cells = tracer, as_cells(cells)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.cells.shape

    @property
    def ndim(self) -> int:
        return self.cells.ndim

    @property
    def T(self) -> "Symbolic":
        return Symbolic(self.tracer, self.cells.T)

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator["Symbolic"]:
        return (self[k] for k in range(len(self)))

    def _split(self, index: Any) -> tuple[Ids | None, tuple[Any, ...]]:
        first, *others = parts = index if isinstance(index, tuple) else (index,)
        ids = first if isinstance(first, Ids) else None
        plain = self.tracer.cells((slice(None), *others) if ids else parts)
        if any(isinstance(part, np.ndarray) and part.dtype == object for part in plain):
            raise Untraceable("an index is computed for each environment")
        return ids, plain if any(part is Ellipsis for part in plain) else (*plain, ...)

    def __getitem__(self, index: Any) -> "Symbolic":
        ids, plain = self._split(index)
        return Symbolic(self.tracer, each("chosen", self.cells[plain]) if ids else self.cells[plain])

    def __setitem__(self, index: Any, values: Any) -> None:
        ids, plain = self._split(index)
        old, new = self.cells[plain], as_cells(self.tracer.cells(values))
        self.cells[plain] = each("assign", ids.mask.reshape(-1, *[1] * (old.ndim - 1)), new, old) if ids else new

    def copy_(self, values: Any) -> "Symbolic":
        self[...] = values
        return self

    fill_ = copy_

    def zero_(self) -> "Symbolic":
        return self.copy_(0.0)

    def new_zeros(self, *shape: Any) -> "Symbolic":
        return self.tracer.filled(shape, 0.0)

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        if name.endswith("_"):
            return lambda *args, **options: self.copy_(call(self.tracer, name[:-1], self, *args, **options))
        return partial(call, self.tracer, name, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *args: Any, out: Any = None, **options: Any) -> Any:
        if out is not None and not isinstance(out[0], Symbolic):
            self._refuse()
        result = call(self.tracer, ufunc.__name__ if method == "__call__" else method, *args, **options)
        return result if out is None else out[0].copy_(result)

    def __array_function__(self, function: Callable[..., Any], _: Any, args: Any, options: Any) -> Any:
        return Ids(self.cells) if function is np.flatnonzero else call(self.tracer, function.__name__, *args, **options)

    @classmethod
    def __torch_function__(cls, *_: Any, **__: Any) -> NoReturn:
        """With it, torch accepts these as arguments. In a trace the recorder gets the call first."""
        raise Untraceable("a traced value is used after its trace")

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Untraceable("a value of the environments is read into Python, or into an array that is not a buffer")

    __bool__ = __float__ = __int__ = __index__ = __array__ = _refuse


def call(tracer: Tracer, name: str, *args: Any, **options: Any) -> Symbolic:
    """The function `name` of NumPy or torch."""
    function = tracer.functions.get(ALIASES.get(name, name))
    if function is None:
        raise Untraceable(f"'{name}' is not among the functions that can be fused")
    keywords = {KEYWORDS.get(key, key): tracer.cells(value) for key, value in options.items()}
    return Symbolic(tracer, function(*tracer.cells(args), **keywords))


def _define_operators(name: str) -> None:
    setattr(Symbolic, f"__{name}__", lambda self, *other: call(self.tracer, name, self, *other))
    setattr(Symbolic, f"__r{name}__", lambda self, other: call(self.tracer, name, other, self))
    setattr(Symbolic, f"__i{name}__", lambda self, other: self.copy_(call(self.tracer, name, self, other)))


for _name in "add sub mul div truediv pow matmul and or neg abs invert round lt le gt ge eq ne".split():  # noqa: SIM905
    _define_operators(_name)
