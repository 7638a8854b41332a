"""scikit-learn's metrics, in the dtypes that torcheval returns."""

import torch
from sklearn import metrics


def both_classes(N, generator, device):
    """Binary targets with at least one of each class."""
    return (torch.randperm(N, generator=generator, device=generator.device) % 2).to(device)


def auroc(scores, target):
    return torch.tensor(metrics.roc_auc_score(target.numpy(), scores.double().numpy()), dtype=torch.float64)


def average_precision(scores, target):
    return torch.tensor(metrics.average_precision_score(target.numpy(), scores.double().numpy()), dtype=torch.float32)


def accuracy(scores, target):
    return torch.tensor(metrics.accuracy_score(target.numpy(), scores.double().numpy().argmax(1)), dtype=torch.float32)


def mean_squared_error(x, target):
    return torch.tensor(metrics.mean_squared_error(target.double().numpy(), x.double().numpy()), dtype=x.dtype)
