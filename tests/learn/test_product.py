import pytest
import torch

from sim2real.learn import product as module
from sim2real.learn.product import product


@pytest.mark.parametrize("width", [4, 8, 16])
def test_products_of_any_shape_and_strides_are_torchs(width):
    random = torch.Generator().manual_seed(0)
    for rows, depth, columns in ((1, 1, 16), (7, 31, 48), (13, 300, 64), (48, 128, 96), (5, 9, 7)):
        left, right = torch.randn(2, rows, depth, generator=random), torch.randn(2, depth, columns, generator=random)
        for stored in (left, left.mT.contiguous().mT, left.transpose(0, 1).contiguous().transpose(0, 1)):
            expected = (left.double() @ right.double()).float()
            torch.testing.assert_close(module._multiply(stored, right, width), expected, atol=1e-4, rtol=0)


def test_its_gradients_are_torchs():
    random = torch.Generator().manual_seed(0)
    operands = [torch.randn(shape, generator=random, requires_grad=True) for shape in ((2, 150, 32), (2, 32, 16))]
    ours, theirs = (torch.autograd.grad(way(*operands).sin().sum(), operands) for way in (product, torch.bmm))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)
