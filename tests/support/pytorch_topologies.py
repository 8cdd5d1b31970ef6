"""Seeded random PyTorch models, of which a third are Brevitas's."""

import random

import torch
from torch import nn
from torch.nn import functional


class Function(nn.Module):
    """What users write in `forward`: a function of the input and of some modules."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x):
        return self.function(x, *self.parts)


class Topology:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.rank, self.quantized = self.pick(1, 2), seed % 3 == 2
        torch.manual_seed(seed)

    def pick(self, *choices):
        return self.random.choice(choices)

    def sizes(self, low, high):
        return tuple(self.random.randint(low, high) for _ in range(self.rank))

    def layer(self, name):
        return getattr(nn, f"{name}{self.rank}d")

    def weighted(self, name, *arguments, **options):
        if not self.quantized:
            return getattr(nn, name)(*arguments, **options)
        import brevitas.nn
        from brevitas.quant import Int8WeightPerChannelFloat, Int8WeightPerTensorFixedPoint

        if quantizer := self.pick(None, Int8WeightPerTensorFixedPoint, Int8WeightPerChannelFloat):
            options["weight_quant"] = quantizer
        options["weight_bit_width"] = self.random.randint(3, 8)
        return getattr(brevitas.nn, f"Quant{name}")(*arguments, **options)

    def quantizer(self, *kinds):
        import brevitas.nn
        from brevitas.quant import Int8ActPerTensorFixedPoint, ShiftedUint8ActPerTensorFloat

        kind, options = self.pick(*kinds), {"bit_width": self.random.randint(5, 8)}
        other = self.pick(None, Int8ActPerTensorFixedPoint, ShiftedUint8ActPerTensorFloat)
        if other and kind == "Identity":
            options["act_quant"] = other
        return getattr(brevitas.nn, f"Quant{kind}")(**options)

    def activation(self, channels):
        if self.quantized:
            return self.quantizer("ReLU", "ReLU", "Identity", "Tanh", "Sigmoid")
        return self.pick(
            *(nn.ReLU(), nn.ReLU(inplace=True), nn.ReLU6(), nn.LeakyReLU(self.pick(0.01, 0.2))),
            *(
                nn.ELU(self.pick(1.0, 0.5)),
                nn.SELU(),
                nn.GELU(self.pick("none", "tanh")),
                nn.SiLU(),
            ),
            *(nn.Tanh(), nn.Sigmoid(), nn.Hardsigmoid(), nn.Hardswish(), nn.Hardtanh(-0.3, 0.5)),
            *(nn.Softplus(), nn.PReLU(self.pick(1, channels)), nn.Softmax(self.pick(1, -1))),
            Function(functional.relu),
        )

    def convolve(self, x, keep_size=False):
        channels, *places = x.shape[1:]
        groups = self.pick(1, 1, channels)
        outputs = channels if keep_size else groups * self.random.randint(1, 3)
        kernel = [self.random.randint(1, min(3, size)) for size in places]
        options = {"dilation": self.sizes(1, 2 if min(places) >= 5 else 1), "groups": groups}
        if keep_size or self.pick(0, 0, 1):
            options["padding"] = "same"
        else:
            options |= {"stride": self.sizes(1, 2), "padding": self.sizes(0, 2)}
        if min(places) >= 5 and not self.quantized:
            options["padding_mode"] = self.pick(
                "zeros", "zeros", "reflect", "replicate", "circular"
            )
        options["bias"] = self.pick(True, True, False)
        stack = [self.weighted(f"Conv{self.rank}d", channels, outputs, kernel, **options)]
        stack += [self.layer("BatchNorm")(outputs, affine=self.pick(True, False))] * self.pick(0, 1)
        return nn.Sequential(*stack, self.activation(outputs))

    def upconvolve(self, x):
        stride = self.sizes(1, 2)
        options = {"stride": stride, "padding": self.sizes(0, 1), "dilation": self.sizes(1, 2)}
        options["output_padding"] = self.pick(0, tuple(step - 1 for step in stride))
        kind = f"ConvTranspose{self.rank}d"
        layer = self.weighted(kind, x.shape[1], 2, self.sizes(3, 4), **options)
        return nn.Sequential(layer, self.activation(2))

    def pool(self, x):
        kernel = [self.random.randint(1, min(3, size)) for size in x.shape[2:]]
        options = {"stride": self.pick(None, self.sizes(1, 2)), "ceil_mode": self.pick(False, True)}
        options["padding"] = self.pick(0, [size // 2 for size in kernel])
        if self.pick(0, 1):
            dilation = self.pick(1, 2) if min(x.shape[2:]) >= 5 else 1
            return self.layer("MaxPool")(kernel, dilation=dilation, **options)
        return self.layer("AvgPool")(kernel, count_include_pad=self.pick(True, False), **options)

    def upsample(self, x):
        return nn.Upsample(scale_factor=self.sizes(1, 3 if x[0].numel() < 80 else 1))

    def causal(self, x):
        layer = self.weighted(f"Conv{self.rank}d", x.shape[1], 3, 3, padding=2)
        return Function(lambda x, layer: layer(x)[..., :-2], layer)

    def reframe(self, x):
        margins = self.sizes(0, 2) + self.sizes(1, 2)
        return Function(lambda x: functional.pad(x, margins)[:, :, 1:] * 1.5 - 0.25)

    def skip(self, x):
        join = self.pick(
            torch.add, torch.sub, torch.mul, torch.maximum, lambda *both: torch.cat(both, 1)
        )
        return Function(
            lambda x, branch: join(x, branch(x.clone())), self.convolve(x, keep_size=True)
        )

    def gate(self, x):
        layer = self.weighted(f"Conv{self.rank}d", x.shape[1], 4, 1)
        return nn.Sequential(layer, nn.GLU(1), nn.Dropout())

    def excite(self, x):
        axes, layer = tuple(range(2, x.ndim)), self.weighted("Linear", x.shape[1], x.shape[1])
        return Function(
            lambda x, layer: (
                x * layer(x.mean(axes)).sigmoid().view(x.size(0), -1, *[1] * self.rank)
            ),
            layer,
        )

    def mix(self, x):
        layer = self.weighted("Linear", x.shape[1], 3)
        return Function(lambda x, layer: layer(x.transpose(1, -1)).transpose(1, -1), layer)

    def head(self, x):
        flatten = self.pick(
            nn.Flatten(),
            Function(lambda x: x.reshape(x.size(0), -1)),
            nn.Sequential(
                self.layer(self.pick("AdaptiveAvgPool", "AdaptiveMaxPool"))(1), nn.Flatten()
            ),
        )
        return nn.Sequential(
            flatten, self.weighted("Linear", flatten(x).shape[1], self.random.randint(1, 6))
        )

    def model(self):
        """The model, still in training mode, and inputs like those that it has seen."""
        x = inputs = torch.randn(32, self.random.randint(1, 3), *self.sizes(6, 11))
        blocks = [self.convolve, self.upconvolve, self.pool, self.pool, self.upsample, self.causal]
        blocks += [self.reframe, self.skip, self.skip, self.gate, self.excite, self.mix]
        blocks = [self.convolve, *self.random.sample(blocks, 4), *[self.head] * self.pick(0, 1, 1)]
        model = nn.Sequential(*[self.quantizer("Identity")] if self.quantized else [])
        with torch.no_grad():
            x = model(x)
            for block in blocks:  # a pass in training mode gives statistics and ranges
                x = model.append(block(x))[-1](x)
        return model, inputs.numpy()


def random_pytorch_model(seed):
    return Topology(seed).model()
