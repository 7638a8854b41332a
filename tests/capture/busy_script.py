"""Calls ops whose arguments random data would break, and trains a small model for two steps."""

import torch
from torch import nn
from torch.nn import functional

torch.manual_seed(0)
model = nn.Sequential(
    nn.Conv2d(3, 4, 3),
    nn.BatchNorm2d(4),
    nn.ReLU(inplace=True),
    nn.MaxPool2d(2),
    nn.Flatten(),
    nn.LayerNorm(36),
    nn.Dropout(0.5),
    nn.Linear(36, 5),
)
optimizer = torch.optim.Adam(model.parameters())
for _ in range(2):
    images = torch.randn(6, 3, 8, 8).contiguous(memory_format=torch.channels_last)
    functional.cross_entropy(model(images), torch.randint(5, (6,))).backward()
    optimizer.step()
model.eval()(images)

x = torch.randn(5, 7)
functional.embedding_bag(torch.randint(5, (20,)), x, torch.tensor([0, 3, 3, 11]))
x.gather(1, x.argsort(1)[:, :4])
x[x > 0].sum()
x.relu().nonzero()
x.tanh().acos()
functional.binary_cross_entropy(x.sigmoid(), torch.rand(5, 7))
torch.multinomial(x.softmax(-1), 2)
torch.bucketize(x, torch.linspace(-1, 1, 5))
torch.linalg.cholesky(x @ x.T + torch.eye(5))
torch.mm(x, x.T, out=torch.empty(5, 5))
x[1:].as_strided((3, 3), (7, 2)).exp()
x.unfold(1, 3, 1).sin()
(x[:1].expand(5, 7) * x).to(torch.bfloat16).cumsum(0)
x.clone().t_().fill_(-torch.inf)
torch.fft.irfft(torch.fft.rfft(x.double()))
q = torch.randn(1, 2, 5, 4, requires_grad=True)
functional.scaled_dot_product_attention(q, q, q, torch.ones(5, 5, dtype=torch.bool).tril()).sum().backward()
x.to_sparse().to_dense()
