"""Users' agents: sound ones that use the corners of the interface, and ones with the faults that people would make."""

import random

import torch
from torch import nn

import sweep


class Same(sweep.SAC):
    pass


class Reinforce(sweep.OnPolicy):
    """A whole on-policy algorithm, with a running baseline, a schedule and its own optimiser."""

    forgetting: float = sweep.hyperparameter(0.1, above=0, at_most=1)

    def build(self):
        self.baseline = torch.zeros(())
        self.kept = 1 - self.forgetting
        super().build()

    def make_optimizer(self, parameters, lr, weight_decay):
        return torch.optim.SGD(parameters, lr, momentum=self.kept, weight_decay=0.01)

    def step(self, batch):
        self.baseline.mul_(self.kept).add_(self.forgetting * batch.returns.mean())
        log_probs, entropy = self.judge(batch)
        loss = -((batch.returns - self.baseline) * log_probs).mean() - entropy / self.updates
        self.optimizer.minimize(loss + self.critic_loss(batch) * torch.tensor(0.5).mul_(0.5))
        return loss


class Leaky(sweep.DQN):
    """Torch takes `slope` only as a plain number, and `scale` hides in a closure."""

    slope: float = 0.1
    scale: float = 1.0

    def make_network(self):
        size, scale = self.spaces.action_size, self.scale
        self.squeeze = lambda loss: loss.pow(scale)
        return nn.Sequential(nn.Linear(9, 8), nn.LeakyReLU(self.slope), nn.Linear(8, size))

    def make_optimizer(self, parameters, lr, weight_decay):
        return torch.optim.AdamW(parameters, lr, weight_decay=self.config.gamma)

    def critic_loss(self, batch, values, target):
        return self.squeeze(super().critic_loss(batch, values, target))


class Scaled(nn.Linear):
    def __init__(self, config):
        super().__init__(8, 3)
        self.config = config

    def forward(self, x):
        return self.config.gamma * super().forward(x)


class Normalized(sweep.DQN):
    """A layer changes its buffers, and another reads the hyperparameters for itself."""

    def make_network(self):
        return nn.Sequential(nn.Linear(9, 8, bias=False), nn.BatchNorm1d(8), Scaled(self.config))


class Dropping(sweep.DQN):
    def make_network(self):
        return nn.Sequential(nn.Linear(9, 8), nn.Dropout(0.5), nn.Linear(8, self.spaces.action_size))


class Branching(sweep.DQN):
    def target(self, batch):
        return super().target(batch) if batch.rewards.sum() > 0 else batch.rewards


class Exotic(sweep.DQN):
    def make_optimizer(self, parameters, lr, weight_decay):
        return torch.optim.Adagrad(parameters, lr)


class Counting(sweep.DQN):
    def target(self, batch):
        self.calls = getattr(self, "calls", 0) + 1
        return super().target(batch)


class Listing(sweep.DQN):
    def build(self):
        super().build()
        self.heads = [nn.Linear(2, 2)]


class Forgetful(sweep.DQN):
    def build(self):
        super().build()
        self.head = nn.Linear(2, 2)


class Replacing(sweep.DQN):
    def build(self):
        super().build()
        self.q = self.make_network()
        self.optimizer = self.add_optimizer(self.q.parameters(), 0.1)


class Gambling(sweep.DQN):
    def target(self, batch):
        return super().target(batch) + random.random()


class Wide(sweep.DQN):
    def make_network(self):
        return self.network([], 7)


class Initialised(sweep.DQN):
    def __init__(self, *arguments):
        super().__init__(*arguments)


class Clashing(sweep.DQN):
    target: float = 1.0


class Unfinished(sweep.DiscreteOffPolicy):
    pass


class Mistaken(sweep.DQN):
    def target(self, batch):
        return batch.reward
