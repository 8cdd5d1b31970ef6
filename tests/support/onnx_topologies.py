"""Seeded random ONNX models, written by hand so that attributes are left out as often as given."""

import math
import random

import numpy as np
from onnx import TensorProto, helper, numpy_helper, shape_inference

QONNX = "qonnx.custom_op.general"


class Graph:
    """Each operator is a method: `graph.Relu(x)`. An array among the inputs becomes a constant."""

    def __init__(self, shape, opset=13, batch=1):
        self.nodes, self.constants, self.opset, self.batch = [], [], opset, batch
        self.input = helper.make_tensor_value_info("x", TensorProto.FLOAT, [batch, *shape])

    def __getattr__(self, kind):
        def node(*inputs, outputs=1, **attributes):
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            results = [f"t{len(self.nodes)}_{n}" for n in range(outputs)]
            given = {name: value for name, value in attributes.items() if value is not None}
            if kind in ("Quant", "BipolarQuant"):
                given.setdefault("domain", QONNX)
            self.nodes.append(helper.make_node(kind, names, results, **given))
            return results if outputs > 1 else results[0]

        return node

    def constant(self, values):
        values = np.asarray(values)
        values = values.astype(np.float32) if values.dtype.kind == "f" else values
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, *outputs, nodes=None):
        ports = [helper.make_tensor_value_info(y, TensorProto.FLOAT, None) for y in outputs]
        graph = helper.make_graph(nodes or self.nodes, "model", [self.input], ports, self.constants)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(QONNX, 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)

    def shape(self, x):
        """Of one item."""
        plain = [
            helper.make_node("Identity", n.input[:1], n.output) if n.domain else n
            for n in self.nodes
        ]
        graph = shape_inference.infer_shapes(self.model(x, nodes=plain or None), strict_mode=True)
        port = self.input if x == "x" else graph.graph.output[0]
        return tuple(size.dim_value for size in port.type.tensor_type.shape.dim[1:])


class Topology:
    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.rank, self.style = self.pick(1, 2), self.pick("float", "qonnx", "qcdq")
        self.binary_steps = self.pick(True, False)
        shape = (self.random.randint(1, 3), *self.sizes(6, 11))
        self.g = Graph(shape, self.pick(13, 17, 18, 20, 21), self.pick(1, 1, 3, "batch"))

    def pick(self, *choices):
        return self.random.choice(choices)

    def sizes(self, low, high, axes=None):
        return [self.random.randint(low, high) for _ in range(axes or self.rank)]

    def normal(self, *shape, spread=0.3):
        return self.numbers.normal(0, spread, shape)

    def step(self, peak, bits, shape=()):
        steps = peak * self.numbers.uniform(0.5, 1, shape) / 2 ** (bits - 1)
        return 2 ** np.ceil(np.log2(steps)) if self.binary_steps else steps

    def quantized(self, x):
        g, bits, signed = self.g, self.random.randint(5, 8), self.pick(1, 1, 0)
        step, zero = self.step(4, bits), self.pick(0, 0, 3, 4) + 10 * (not signed)
        if self.style == "qonnx":
            mode = self.pick(None, "ROUND", "ROUND", "FLOOR", "CEIL", "HALF_UP", "DOWN")
            options = {"signed": signed, "narrow": self.pick(0, 1), "rounding_mode": mode}
            return g.Quant(x, step, float(zero), float(bits), **options)
        if self.style == "qcdq":
            kind = np.int8 if signed else np.uint8
            codes = g.QuantizeLinear(x, step, kind(zero))
            if bits < 8:
                low = -signed * 2 ** (bits - 1)
                codes = g.Clip(codes, kind(low), kind(low + 2**bits - 1))
            return g.DequantizeLinear(codes, step, kind(zero))
        return x

    def weights(self, *shape, axis=0):
        values = self.normal(*shape, spread=1.2 / math.sqrt(math.prod(shape) / shape[axis]))
        bits, by_channel = self.random.randint(3, 8), self.pick(0, 1)
        steps = self.step(abs(values).max(), bits, shape[axis] if by_channel else ())
        lined_up = np.reshape(steps, (-1, *[1] * (len(shape) - 1 - axis))) if by_channel else steps
        if self.style == "qonnx" and bits == 3:
            return self.g.BipolarQuant(values, lined_up)
        if self.style == "qonnx":
            return self.g.Quant(values, lined_up, 0.0, float(bits), signed=1, narrow=1)
        if self.style == "qcdq":
            codes = np.rint(values / lined_up).clip(-127, 127).astype(np.int8)
            return self.g.DequantizeLinear(codes, steps, axis=axis)
        return values

    def activation(self, x):
        g, maybe = self.g, lambda value: self.pick(None, value)
        channels, *places = g.shape(x)
        curves = [
            *[lambda: g.Relu(x)] * 4,
            lambda: g.LeakyRelu(x, alpha=maybe(0.3)),
            lambda: g.Elu(x, alpha=maybe(0.5)),
            lambda: g.Selu(x, gamma=maybe(1.5)),
            lambda: g.HardSigmoid(x, alpha=maybe(self.pick(0.1, 0.5))),
            lambda: g.Clip(x, self.pick("", -0.75, 0.0), self.pick("", 1.3, 6.0)),
            lambda: g.PRelu(x, self.normal(channels, *[1] * len(places))),
            lambda: g.Mul(x, g.Sigmoid(x)),
            lambda: getattr(g, self.pick("Tanh", "Softplus", "Erf", "Abs", "Neg", "Dropout"))(x),
            lambda: g.Softmax(x, axis=maybe(1)),
        ]
        if g.opset >= 20:
            curves += [lambda: g.Gelu(x, approximate=maybe("tanh")), lambda: g.HardSwish(x)]
        return self.quantized(self.pick(*curves)())

    def padding(self, reach):
        mode = self.pick("pads", "pads", None, "SAME_UPPER", "SAME_LOWER", "VALID")
        if mode == "pads":
            return {"pads": [self.random.randint(0, n - 1) for n in reach * 2]}
        return {"auto_pad": mode}

    def convolve(self, x, keep_size=False):
        channels, *places = self.g.shape(x)
        groups = self.pick(1, 1, *(n for n in (2, 3, channels) if channels % n == 0))
        outputs = channels if keep_size else groups * self.random.randint(1, 3)
        kernel = [self.random.randint(1, min(3, size)) for size in places]
        rates = [self.pick(1, 2) if size >= 5 else 1 for size in places]
        if keep_size:
            options = {"auto_pad": self.pick("SAME_UPPER", "SAME_LOWER")}
        else:
            options = {
                "dilations": self.pick(None, rates),
                "strides": self.pick(None, self.sizes(1, 2)),
            }
            options |= self.padding(kernel)
        options |= {
            "group": groups if groups > 1 else None,
            "kernel_shape": self.pick(None, kernel),
        }
        weights = self.weights(outputs, channels // groups, *kernel)
        y = self.g.Conv(x, weights, *[self.normal(outputs)] * self.pick(0, 1, 1), **options)
        return self.activation(self.normalise(y) if self.pick(0, 0, 1) else y)

    def upconvolve(self, x):
        channels, kernel, strides = self.g.shape(x)[0], self.sizes(2, 4), self.sizes(1, 2)
        groups = self.pick(1, 1, channels)
        options = {
            "strides": strides,
            "group": groups,
            "dilations": self.pick(None, self.sizes(1, 2)),
        }
        options["pads"] = self.pick(None, self.sizes(0, 1) + [0] * self.rank)
        options["output_padding"] = self.pick(None, [stride - 1 for stride in strides])
        weights, bias = self.weights(channels, 2, *kernel, axis=1), self.normal(2 * groups)
        return self.activation(self.g.ConvTranspose(x, weights, bias, **options))

    def normalise(self, x):
        channels = self.g.shape(x)[0]
        gamma, variance = self.numbers.uniform(0.5, 1.5, (2, channels))
        statistics = (gamma, self.normal(channels), self.normal(channels), variance)
        return self.g.BatchNormalization(x, *statistics, epsilon=self.pick(None, 0.1))

    def pool(self, x):
        kernel = [self.random.randint(1, min(3, size)) for size in self.g.shape(x)[1:]]
        strides = [self.random.randint(1, size) for size in kernel]
        options = {"kernel_shape": kernel, "strides": self.pick(None, strides, strides)}
        options |= self.padding(kernel)
        if "pads" in options and self.pick(0, 1):  # with no window in the padding alone
            options |= {"ceil_mode": 1, "pads": options["pads"][: self.rank] + [0] * self.rank}
        if self.pick(0, 1):
            return self.g.MaxPool(x, **options)
        return self.g.AveragePool(x, count_include_pad=self.pick(None, 1), **options)

    def resize(self, x):
        g, factors = self.g, self.sizes(1, 3 if math.prod(self.g.shape(x)) < 80 else 1)
        floor = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
        return g.Resize(x, "", np.array([1.0, 1, *factors]), **self.pick({}, floor))

    def reframe(self, x):
        g, places = self.g, self.g.shape(x)[1:]
        mode = self.pick(None, "edge", "reflect" if min(places) > 2 else "constant")
        x = g.Pad(x, [0, 0, *self.sizes(1, 2), 0, 0, *self.sizes(1, 2)], mode=mode)
        axes = list(range(2, 2 + self.rank))
        return g.Slice(x, self.sizes(0, 1), [self.pick(-1, 99)] * self.rank, axes, self.sizes(1, 2))

    def skip(self, x):
        g, branch = self.g, self.convolve(x, keep_size=True)
        if self.pick(0, 1):
            axis = self.pick(1, 1, -1, 2)
            return g.Concat(*[x, branch, x][: self.pick(2, 3)], axis=axis)
        kind = self.pick("Add", "Add", "Sub", "Mul", "Max", "Min", "Sum", "Mean")
        return self.quantized(getattr(g, kind)(x, branch))

    def gate(self, x):
        g = self.g
        doubled = g.Concat(x, self.convolve(x, keep_size=True), axis=1)
        a, b = g.Split(doubled, [g.shape(x)[0]] * 2, axis=1, outputs=2)
        return self.quantized(g.Mul(a, g.Sigmoid(b)))

    def excite(self, x):
        g, channels = self.g, self.g.shape(x)[0]
        gains = g.Sigmoid(self.dense(self.summary(x), channels))
        return self.quantized(g.Mul(x, g.Unsqueeze(gains, list(range(2, 2 + self.rank)))))

    def shift(self, x):
        shape = self.g.shape(x)
        constant = self.numbers.uniform(
            0.5, 1.5, self.pick((), shape, (shape[0], *[1] * self.rank))
        )
        kind = self.pick("Add", "Sub", "Mul", "Div", "Max")
        swapped = kind != "Div" and self.pick(0, 1)
        return getattr(self.g, kind)(*[x, constant][:: -1 if swapped else 1])

    def permute(self, x):
        axes = self.random.sample(range(1, self.rank + 2), self.rank + 1)
        return self.g.Transpose(x, perm=[0, *axes])

    def mix(self, x):
        weights = self.weights(self.g.shape(x)[-1], self.random.randint(3, 5), axis=1)
        return self.activation(self.g.MatMul(x, weights))

    def summary(self, x):
        g, kind = self.g, self.pick("GlobalAveragePool", "GlobalMaxPool", "ReduceMean", "ReduceMax")
        if kind.startswith("Global"):
            return g.Flatten(getattr(g, kind)(x))
        axes = list(range(-self.rank, 0))
        inputs, attribute = ([axes], None) if g.opset >= 18 else ([], axes)
        return getattr(g, kind)(x, *inputs, axes=attribute, keepdims=0)

    def dense(self, x, outputs):
        g, [terms], bias = self.g, self.g.shape(x), self.normal(outputs)
        if self.pick(0, 0, 1):
            return g.Add(g.MatMul(x, self.weights(terms, outputs, axis=1)), bias)
        options = {"alpha": self.pick(None, 0.5, -0.7), "beta": self.pick(None, 2.0)}
        if self.pick(0, 1):
            return g.Gemm(x, self.weights(outputs, terms), bias, transB=1, **options)
        return g.Gemm(x, self.weights(terms, outputs, axis=1), *[bias] * self.pick(0, 1), **options)

    def model(self):
        g, x = self.g, self.convolve(self.quantized("x"))
        blocks = [self.convolve, self.upconvolve, self.normalise, self.pool, self.pool, self.resize]
        blocks += [self.reframe, self.skip, self.skip, self.gate, self.excite, self.shift]
        for block in self.random.sample([*blocks, self.permute, self.mix], 4):
            x = block(x)
        ends = [x] * self.pick(0, 0, 1)
        if flatten := self.pick(
            None, g.Flatten, self.summary, lambda x: g.Reshape(x, [0, math.prod(g.shape(x))])
        ):
            ends.append(self.dense(flatten(x), self.random.randint(1, 6)))
        return g.model(*ends or [x])


def random_onnx_model(seed):
    return Topology(seed).model()
