"""scikit-learn's metrics, under the signatures of torcheval's.

Results have torcheval's dtypes. Where a metric is undefined, as AUROC is for one class, they follow its convention.
"""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from sklearn import metrics
from torch import Tensor

Curve = tuple[Tensor, Tensor, Tensor]
Metric = Callable[..., Tensor]


def sklearn(name: str, target: Tensor, predicted: Tensor, **options: Any) -> Any:
    with warnings.catch_warnings(action="ignore"):  # It warns of every class that a small batch lacks.
        return getattr(metrics, name)(target.numpy(), predicted.numpy(), **options)


def score(name: str, target: Tensor, predicted: Tensor, **options: Any) -> Tensor:
    return torch.tensor(sklearn(name, target, predicted, **options), dtype=torch.float32)


def binary(name: str) -> Metric:
    def metric(input: Tensor, target: Tensor, threshold: float) -> Tensor:
        return score(name, target, (input >= threshold).long())

    return metric


def multiclass(name: str) -> Metric:
    def metric(input: Tensor, target: Tensor, num_classes: int, average: str | None) -> Tensor:
        labels = range(num_classes) if average is None else None
        return score(name, target, input.argmax(1), average=average, labels=labels)

    return metric


def per_task(metric: Metric) -> Metric:
    """A binary metric of one row of scores, or of each of several."""

    def of_tasks(input: Tensor, target: Tensor, num_tasks: int) -> Tensor:
        return metric(input, target) if num_tasks == 1 else torch.stack(list(map(metric, input, target)))

    return of_tasks


def per_column(metric: Metric) -> Metric:
    """A binary metric of each class against the rest, or of each label."""

    def of_columns(input: Tensor, target: Tensor, average: str | None, **_counts: int) -> Tensor:
        scores = torch.stack(list(map(metric, input.T, indicators(input, target).T))).float()
        return scores.mean() if average == "macro" else scores

    return of_columns


def binned(metric: Metric) -> Callable[..., tuple[Tensor, Tensor]]:
    """A binned metric is the exact one, of scores that are rounded down to a threshold."""

    def of_bins(input: Tensor, target: Tensor, threshold: Tensor, **options: Any) -> tuple[Tensor, Tensor]:
        return metric((input[..., None] >= threshold).sum(-1), target, **options), threshold

    return of_bins


def indicators(input: Tensor, target: Tensor) -> Tensor:
    return target if target.ndim == 2 else torch.nn.functional.one_hot(target, input.shape[1])


def auroc(input: Tensor, target: Tensor) -> Tensor:
    return torch.tensor(sklearn("roc_auc_score", target, input), dtype=torch.float64).nan_to_num(0.5)


def auprc(input: Tensor, target: Tensor) -> Tensor:
    return score("average_precision_score", target, input)


binary_accuracy = binary("accuracy_score")
binary_precision = binary("precision_score")
binary_recall = binary("recall_score")
binary_f1_score = binary("f1_score")
binary_auroc = per_task(auroc)
binary_auprc = per_task(auprc)
binary_binned_auprc = binned(binary_auprc)
binary_binned_auroc = binned(lambda input, target, num_tasks: binary_auroc(input, target, num_tasks).reshape(-1))
multiclass_precision = multiclass("precision_score")
multiclass_recall = multiclass("recall_score")
multiclass_f1_score = multiclass("f1_score")
columns_auroc = per_column(auroc)
columns_auprc = per_column(auprc)
columns_binned_auroc = binned(columns_auroc)
columns_binned_auprc = binned(columns_auprc)


def binary_confusion_matrix(input: Tensor, target: Tensor, threshold: float) -> Tensor:
    return torch.tensor(sklearn("confusion_matrix", target, (input >= threshold).long(), labels=[0, 1]))


def binary_precision_recall_curve(input: Tensor, target: Tensor) -> Curve:
    precision, recall, thresholds = (part.copy() for part in sklearn("precision_recall_curve", target, input))
    return torch.tensor(precision).float(), torch.tensor(recall).float(), torch.tensor(thresholds, dtype=input.dtype)


def binary_binned_precision_recall_curve(input: Tensor, target: Tensor, threshold: Tensor) -> Curve:
    predictions = (input >= threshold[:, None]).long()
    precision = [sklearn("precision_score", target, row, zero_division=1) for row in predictions]
    recall = [sklearn("recall_score", target, row, zero_division=torch.nan) for row in predictions]
    return torch.tensor([*precision, 1.0]).float(), torch.tensor([*recall, 0.0]).float(), threshold


def columns_precision_recall_curve(input: Tensor, target: Tensor) -> tuple[list[Tensor], ...]:
    curves = map(binary_precision_recall_curve, input.T, indicators(input, target).T)
    return tuple(map(list, zip(*curves, strict=True)))


def columns_binned_precision_recall_curve(input: Tensor, target: Tensor, threshold: Tensor) -> tuple[Any, ...]:
    columns = zip(input.T, indicators(input, target).T, strict=True)
    curves = [binary_binned_precision_recall_curve(scores, labels, threshold) for scores, labels in columns]
    return [curve[0] for curve in curves], [curve[1] for curve in curves], threshold


def multiclass_accuracy(input: Tensor, target: Tensor, k: int) -> Tensor:
    return score("top_k_accuracy_score", target, input, k=k, labels=range(input.shape[1]))


def multiclass_confusion_matrix(input: Tensor, target: Tensor, num_classes: int, normalize: str | None) -> Tensor:
    matrix = sklearn("confusion_matrix", target, input.argmax(1), labels=range(num_classes), normalize=normalize)
    return torch.tensor(matrix, dtype=torch.float32 if normalize else torch.int64)


def multilabel_accuracy(input: Tensor, target: Tensor, threshold: float, criteria: str) -> Tensor:
    predicted = (input >= threshold).long()
    if criteria == "hamming":
        return score("accuracy_score", target.flatten(), predicted.flatten())
    return score("accuracy_score", target, predicted)


def topk_multilabel_accuracy(input: Tensor, target: Tensor, k: int, criteria: str) -> Tensor:
    places = input.argsort(descending=True).argsort()
    return multilabel_accuracy((places < k).long(), target, 1, criteria)
