"""SAC whose critics have LayerNorm, which keeps their values from running away (Ball et al., 2023)."""

from itertools import pairwise

import torch
from torch import nn

import sweep


class NormalizedCritic(nn.Sequential):
    def __init__(self, widths: list[int], affine: bool) -> None:
        super().__init__()
        for before, after in pairwise(widths):
            self.extend([nn.Linear(before, after), nn.LayerNorm(after, elementwise_affine=affine), nn.ReLU()])
        self.append(nn.Linear(widths[-1], 1))

    def forward(self, observations: torch.Tensor, actions: torch.Tensor) -> torch.Tensor:
        return super().forward(torch.cat([observations, actions], dim=1))


class LayerNormSAC(sweep.SAC):
    affine: bool = sweep.hyperparameter(True, "Each LayerNorm learns a scale and a shift.")

    def make_critic(self) -> nn.Module:
        inputs = self.spaces.shape[0] + self.spaces.action_size
        return NormalizedCritic([inputs, *self.config.critic_arch], self.affine)
