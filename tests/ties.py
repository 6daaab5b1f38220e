"""ReLUs and max-pools whose outcome rests on a rounding.

In fp32 such a tie goes either way, in PyTorch too, and moves a tensor's update by up to a tenth.
So a run is right if it follows the fp64 run in which the same ties went the same way.
"""

from typing import NamedTuple

from oracle import torch

F = torch.nn.functional
NEAR = 2e-5  # of a tensor's deviation
MOST_TRIED = 40


class Tie(NamedTuple):
    margin: float
    call: int
    index: tuple
    nudge: float  # which makes it go the other way


def pool_gaps(x, size, stride=None, padding=0, *_, **__):
    """By how much each element wins a window; infinite where it wins none."""
    stride = stride or size
    winners = F.max_pool2d(x, size, stride, padding, return_indices=True)[1].flatten(2)
    windows = F.unfold(F.pad(x, [padding] * 4, value=-torch.inf), size, stride=stride)
    first, second = windows.unflatten(1, (x.shape[1], -1)).topk(2, dim=2).values.unbind(2)
    gaps = (first - second).masked_fill(first == second, torch.inf)
    whole = torch.full_like(x.flatten(2), torch.inf)
    return whole.scatter_reduce(2, winners, gaps, "amin").reshape(x.shape)


class Ties(torch.overrides.TorchFunctionMode):
    """While it is entered, it finds the ties, and sends the `flipped` ones the other way."""

    def __init__(self, flipped=()):
        super().__init__()
        self.flipped, self.found, self.calls = flipped, [], 0

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if function.__name__ in ("relu", "relu_", "max_pool2d"):
            self.calls += 1
            x = arguments[0].data
            gaps = x if "relu" in function.__name__ else pool_gaps(x, *arguments[1:], **keywords)
            margins = gaps.abs() / x.std()
            for index in map(tuple, ((margins > 0) & (margins < NEAR)).nonzero().tolist()):
                self.found.append(
                    Tie(margins[index].item(), self.calls, index, -2 * gaps[index].item())
                )
            for tie in self.flipped:
                if tie.call == self.calls:
                    x[tie.index] += tie.nudge
        return function(*arguments, **keywords)


def settle(misfit):
    """`misfit` runs fp64 and says how far a run is from it, by tensor, where that is too far.

    Returns what it says once the nearest ties have each been flipped where that helps.
    """
    with Ties() as ties:
        worse = misfit()
    flipped = []
    for tie in sorted(ties.found)[:MOST_TRIED]:
        if not worse:
            break
        with Ties([*flipped, tie]):
            now = misfit()
        if sum(now.values()) < 0.9 * sum(worse.values()):
            flipped, worse = [*flipped, tie], now
    return worse
