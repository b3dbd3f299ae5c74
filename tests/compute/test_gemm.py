import pytest
import torch

from sim2real.compute.devices import start_warp
from sim2real.compute.gemm import multiply_into


@pytest.mark.parametrize("width", [4, 8, 16])
def test_products_of_any_shape_and_strides_are_torchs(width):
    start_warp()
    random = torch.Generator().manual_seed(0)
    for rows, depth, columns in ((1, 1, 16), (7, 31, 48), (13, 300, 64), (48, 128, 96)):
        left, right = torch.randn(2, rows, depth, generator=random), torch.randn(2, depth, columns, generator=random)
        for stored in (left, left.mT.contiguous().mT, left.transpose(0, 1).contiguous().transpose(0, 1)):
            expected = (left.double() @ right.double()).float()
            out = torch.full_like(expected, torch.nan)
            multiply_into(stored, right, out, width=width)
            torch.testing.assert_close(out, expected, atol=1e-4, rtol=0)
            multiply_into(stored, right, out, add=True, width=width)
            torch.testing.assert_close(out, 2 * expected, atol=2e-4, rtol=0)
