"""Small modules as people write them, for images of 3x12x10 and six classes."""

import torch
from torch import nn
from torch.nn import functional as F

SHAPE, CLASSES = (3, 12, 10), 6


class Net(nn.Module):
    """`body` takes the module and a map of 8 channels, and may give any shape."""

    def __init__(self, body, **parts):
        super().__init__()
        self.stem = nn.Conv2d(3, 8, 3, padding=1)
        for name, part in parts.items():
            is_buffer = isinstance(part, torch.Tensor) and not isinstance(part, nn.Parameter)
            self.register_buffer(name, part) if is_buffer else setattr(self, name, part)
        self.body = body
        with torch.no_grad():
            self.fc = nn.Linear(body(self, torch.rand(2, 8, *SHAPE[1:]))[0].numel(), CLASSES)

    def forward(self, x):
        return self.fc(self.body(self, self.stem(x)).reshape(x.size(0), -1))


def learned(*shape):
    return nn.Parameter(torch.rand(shape) + 0.5)


def activations(m, x):
    plain = [F.mish, F.elu, F.selu, torch.tanh, F.softplus, F.logsigmoid, F.hardtanh, torch.erf]
    others = [F.gelu(x, approximate="tanh"), F.celu(x, 0.5), m.prelu(x), x * x.sigmoid(), 1 - x]
    others += [
        x * F.relu6(x + 3) / 6,
        torch.maximum(x, 0.1 * x),
        x.clamp(max=0.2),
        2**x,
        x.abs().log1p(),
    ]
    return F.avg_pool2d(torch.cat([function(x) for function in plain] + others, 1), 4)


def cbam(m, x):
    pooled = F.adaptive_avg_pool2d(x, 1), F.adaptive_max_pool2d(x, 1)
    x = x * torch.sigmoid(m.mlp(pooled[0]) + m.mlp(pooled[1]))
    both = torch.cat([x.mean(1, keepdim=True), torch.max(x, dim=1, keepdim=True)[0]], 1)
    return x * m.spatial(both).sigmoid()


def eca_and_coordinates(m, x):
    gate = m.line(x.mean((2, 3), keepdim=True).squeeze(-1).transpose(-1, -2))
    x = x * gate.transpose(-1, -2).unsqueeze(-1).sigmoid().expand_as(x)
    rows, columns = F.adaptive_avg_pool2d(x, (None, 1)), x.mean(2, keepdim=True).permute(0, 1, 3, 2)
    rows, columns = m.mix(torch.cat([rows, columns], 2)).split(list(x.shape[2:]), 2)
    return x * rows.sigmoid() * columns.transpose(2, 3).sigmoid()


def selective(m, x):
    paths = torch.stack([m.a(x), m.b(x)], 1)
    weights = m.gate(paths.sum(1).mean((2, 3))).view(-1, 2, 8, 1, 1).softmax(1)
    x = (paths * weights).sum(1)
    places = m.mask(x).flatten(2).softmax(-1)
    return x + torch.bmm(x.flatten(2), places.transpose(1, 2))[..., None]


def rearranging(m, x):
    x = F.pixel_shuffle(F.channel_shuffle(F.pixel_unshuffle(x, 2), 4), 2)
    focus = [x[..., ::2, ::2], x[..., 1::2, 1::2], x[:, ::2, 3:9, :-5], x[:, 1, None, :6, 5:]]
    x = torch.cat(focus, 1).roll((1, -2), (1, 3))
    x = F.pad(x, (0, 0, 0, 0, 1, 2)).unflatten(1, (8, 3)).amax(2)
    return m.mix(x.repeat(1, 1, 1, 2)).permute(0, 2, 3, 1)


def pads_and_sizes(m, x):
    x = m.circular(m.reflect(F.pad(x, (1, 0, 2, 1), "replicate")))
    x = F.interpolate(x, scale_factor=2) + F.interpolate(x, (30, 22), mode="bilinear")
    x = F.interpolate(
        F.pad(x, (1, -2, 0, 3), value=0.5), (7, 9), mode="bilinear", align_corners=True
    )
    x = F.max_pool2d(F.pad(x, (0, 1, 0, 1), value=-torch.inf), 2, 1)
    x = F.avg_pool2d(m.same(x), 3, 2, 1, ceil_mode=True, count_include_pad=False)
    return F.adaptive_avg_pool2d(x, (3, 4)) + F.adaptive_max_pool2d(x, (3, 4))


def norms(m, x):
    x = m.whole(m.instance(m.bare(x))) + m.places
    mean, variance = x.mean(1, keepdim=True), x.var(1, keepdim=True, unbiased=False)
    x = m.gamma[:, None, None] * (x - mean) / torch.sqrt(variance + 1e-6)
    x = m.frozen(m.rms(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2))
    x = x.clamp(min=1e-6).pow(m.power).mean((-1, -2)).pow(1 / m.power)
    return F.normalize(m.flat(x), dim=1)


def in_place(m, x):
    y = m.a(x)
    y += x
    y[:, :3] *= 2
    y[:, 5] = x[:, 0]
    y.mul_(0.5)
    y.relu_()
    return y


def by_hand(m, x):
    x = F.conv2d(
        (x - m.centre) / x.new_tensor([0.5] * 4 + [2.0] * 4).view(-1, 1, 1), m.kernel, m.shift
    )
    x = F.conv2d(x, m.edges.to(x), groups=4).flatten(1)[:, :20]
    return torch.cat(
        [x @ m.right, x @ m.left.t(), F.linear(F.normalize(x), F.normalize(m.centres))], 1
    )


def frozen_in_part():
    def block():
        return nn.Sequential(
            nn.Conv2d(8, 16, 1), nn.BatchNorm2d(16), nn.ReLU(), nn.Conv2d(16, 8, 1)
        )

    module = Net(lambda m, x: m.again(m.b(m.a(x) + x)), a=block(), b=block(), again=nn.Tanh())
    module.stem.requires_grad_(False)
    module.a[0].requires_grad_(False)
    module.b[1].weight.requires_grad_(False)
    module.twice, module.spare = module.b, nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
    module.register_buffer("steps", torch.tensor([7, 9]))
    return module


class Classic(nn.Module):
    def __init__(self):
        super().__init__()
        self.input, self.conv2 = nn.Conv2d(3, 10, 3), nn.Conv2d(10, 20, 2)
        self.drop, self.fc1, self.fc2 = (
            nn.Dropout2d(0.25),
            nn.Linear(80, 30),
            nn.Linear(30, CLASSES),
        )
        self.p = 0.5

    def forward(self, x):
        x = F.relu(F.max_pool2d(self.input(x), 2))
        x = F.relu(F.max_pool2d(self.drop(self.conv2(x)), 2, ceil_mode=True)).view(-1, 80)
        x = F.dropout(F.relu(self.fc1(x)), self.p, training=self.training)
        return F.log_softmax(self.fc2(x), dim=1)


def conv(inputs=8, outputs=8, size=3, **more):
    return nn.Conv2d(inputs, outputs, size, **{"padding": size // 2} | more)


MODULES = {
    "classic": Classic,
    "activations": lambda: Net(activations, prelu=nn.PReLU(8)),
    "cbam": lambda: Net(
        cbam, mlp=nn.Sequential(conv(8, 3, 1), nn.SiLU(), conv(3, 8, 1)), spatial=conv(2, 1, 7)
    ),
    "eca_and_coordinates": lambda: Net(
        eca_and_coordinates, line=nn.Conv1d(1, 1, 3, padding=1), mix=conv(size=1)
    ),
    "selective": lambda: Net(
        selective, a=conv(), b=conv(groups=4), gate=nn.Linear(8, 16), mask=conv(8, 1, 1)
    ),
    "rearranging": lambda: Net(rearranging, mix=conv()),
    "pads_and_sizes": lambda: Net(
        pads_and_sizes,
        reflect=conv(padding_mode="reflect"),
        circular=conv(padding_mode="circular"),
        same=conv(size=2, padding="same"),
    ),
    "norms": lambda: Net(
        norms,
        bare=nn.BatchNorm2d(8, affine=False),
        instance=nn.InstanceNorm2d(8),
        whole=nn.LayerNorm([8, *SHAPE[1:]]),
        places=learned(1, 8, *SHAPE[1:]),
        gamma=learned(8),
        rms=nn.RMSNorm(8, 1e-6),
        frozen=nn.BatchNorm2d(8).eval(),
        power=learned(),
        flat=nn.BatchNorm1d(8),
    ),
    "pool_beyond_the_map": lambda: Net(lambda m, x: F.avg_pool2d(x, 1280, ceil_mode=True)),
    "weights_used_twice": lambda: Net(
        lambda m, x: m.bn(x * m.bn.weight.view(-1, 1, 1)) * m.bn.bias[:, None, None].exp(),
        bn=nn.BatchNorm2d(8),
    ),
    "in_place": lambda: Net(in_place, a=conv()),
    "by_hand": lambda: Net(
        by_hand,
        centre=torch.rand(1, 8, 1, 1),
        kernel=learned(4, 8, 1, 1),
        shift=learned(4),
        edges=torch.randn(4, 1, 2, 2),
        right=learned(20, 3),
        left=learned(5, 20),
        centres=learned(4, 20),
    ),
    "frozen_in_part": frozen_in_part,
}
