"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each kernel's gradient covariances.

A matrix's columns are nearly collinear, and the spectrum lies in their small differences. Adam is
slow to find those, and these layers are so small that rotating their gradients costs little.
"""

import math
from typing import Any

import pulsegate.network.keras_setup  # noqa: F401

# isort: split
import keras
from keras import ops

MOMENTUM = 0.95
VARIANCE_DECAY = 0.99
REFRESH_STEPS = 20  # between eigendecompositions
LARGEST_SIDE = 512  # a kernel with a longer side gets plain Adam


class Soap(keras.optimizers.Optimizer):
    def build(self, variables: list[Any]) -> None:
        if self.built:
            return
        super().build(variables)
        self._momenta, self._variances = self.add_optimizer_variables(
            variables, ["momentum", "variance"]
        )
        self._covariances, self._bases = [], []
        for variable in variables:
            sides = (math.prod(variable.shape[:-1]), variable.shape[-1])
            rotated = sides if len(variable.shape) > 1 and max(sides) <= LARGEST_SIDE else ()
            self._covariances.append([self.add_variable((n, n)) for n in rotated])
            self._bases.append([self.add_variable((n, n)) for n in rotated])

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index = self._get_variable_index(variable)
        step = ops.cast(self.iterations + 1, "float32")
        momentum = MOMENTUM * self._momenta[index] + (1 - MOMENTUM) * gradient
        self.assign(self._momenta[index], momentum)

        flat = (-1, variable.shape[-1])
        gradient, momentum = ops.reshape(gradient, flat), ops.reshape(momentum, flat)
        bases = self._update_bases(index, gradient)
        if bases:
            left, right = bases
            gradient, momentum = (ops.transpose(left) @ x @ right for x in (gradient, momentum))
        variance = VARIANCE_DECAY * ops.reshape(self._variances[index], flat)
        variance += (1 - VARIANCE_DECAY) * ops.square(gradient)
        self.assign(self._variances[index], ops.reshape(variance, variable.shape))

        spread = ops.sqrt(variance / (1 - ops.power(VARIANCE_DECAY, step)))
        # The clip matters just after a refresh, when the variances belong to the old basis.
        update = ops.clip(momentum / (1 - ops.power(MOMENTUM, step)) / (spread + 1e-8), -1, 1)
        if bases:
            update = left @ update @ ops.transpose(right)
        self.assign_sub(variable, learning_rate * ops.reshape(update, variable.shape))

    def _update_bases(self, index: int, gradient: Any) -> list[Any]:
        bases = []
        sides = (gradient, ops.transpose(gradient))
        due = ops.equal(ops.mod(self.iterations, REFRESH_STEPS), 0)
        for covariance, basis, g in zip(
            self._covariances[index], self._bases[index], sides, strict=False
        ):
            average = VARIANCE_DECAY * covariance + g @ ops.transpose(g)
            self.assign(covariance, average)
            bases.append(_refreshed(due, average, ops.convert_to_tensor(basis)))
            self.assign(basis, bases[-1])
        return bases


def _refreshed(due: Any, covariance: Any, basis: Any) -> Any:
    def eigenvectors() -> Any:
        unit = covariance / (ops.trace(covariance) + 1e-20)
        return ops.eigh(unit + 1e-7 * ops.eye(covariance.shape[0]))[1]

    return ops.cond(due, eigenvectors, lambda: basis)
