"""Adam through torch's functional API. `torch.optim.Adam` imports the compiler, which takes two seconds."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.optim.adam import adam


class _AdamState(NamedTuple):
    parameter: Tensor
    learning_rate: float
    first_moment: Tensor
    second_moment: Tensor
    step_count: Tensor


class FunctionalAdam:
    """An Adam optimiser for `groups`, each of which has "params" and a learning rate, "lr"."""

    def __init__(
        self, groups: Iterable[Mapping[str, Any]], betas: tuple[float, float], *, fused: bool
    ) -> None:
        self._options: dict[str, Any] = {
            "beta1": betas[0],
            "beta2": betas[1],
            "eps": 1e-8,
            "fused": fused,
            "amsgrad": False,
            "maximize": False,
            "weight_decay": 0,
        }
        self._states = [
            _AdamState(
                parameter,
                group["lr"],
                torch.zeros_like(parameter),
                torch.zeros_like(parameter),
                parameter.new_zeros(()),
            )
            for group in groups
            for parameter in group["params"]
        ]

    def take_step(self, loss: Tensor, learning_rate_scale: float = 1.0) -> None:
        """Backpropagate `loss`, update the parameters, and clear their gradients."""
        loss.backward()
        with torch.no_grad():
            for parameter, learning_rate, first_moment, second_moment, step_count in self._states:
                if parameter.grad is None:
                    continue
                options: dict[str, Any] = self._options | {"lr": learning_rate_scale * learning_rate}
                adam(
                    [parameter],
                    [parameter.grad],
                    [first_moment],
                    [second_moment],
                    [],
                    [step_count],
                    **options,
                )
                parameter.grad = None
