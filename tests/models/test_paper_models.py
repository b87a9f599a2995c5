"""The papers' transforms and models against equations and independent libraries."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from scipy import signal, stats
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from torch import nn

import faultsearch as fs
from faultsearch import models
from faultsearch.features.plain import plain_statistics
from faultsearch.models import Shape, load_model
from faultsearch.models.cae_fox import coloured, decoder
from faultsearch.models.dual_cnn_lstm import Augmentation
from faultsearch.models.layers import SignalConvolution
from faultsearch.models.spectrogram import Spectrogram
from faultsearch.models.swarm_weights import hunt, population_logits

from support.workspace import blobs

RATE = 12_000


def built(name, shape, **params):
    return load_model(name)(load_model(name).untuned | params, shape)


def rows(classes=3):
    table = blobs(240, classes)
    return table[list("abcd")].to_numpy(np.float32)[..., None], table.index.to_numpy() % classes


def scipys_power(x, layer):
    options = {"nperseg": layer.length, "noverlap": layer.length - layer.hop, "detrend": False}
    return (
        signal.spectrogram(x, window="hann", scaling="spectrum", mode="magnitude", **options)[2]
        ** 2
    )


@pytest.mark.parametrize("samples", [700, 2048, 12_000])
def test_the_spectrogram_is_scipys_with_neighbouring_frames_averaged(samples):
    x, layer = torch.randn(3, samples, 2), Spectrogram(Shape(samples, 2, 4, RATE), 64, 16)
    power = scipys_power(x.mT.numpy(), layer)[:, :, 1:, : 16 * layer.averaged]
    assert_allclose(layer.power(x), power.reshape(3, 2, 64, 16, -1).mean(-1), rtol=1e-3, atol=1e-8)


def test_the_mel_image_has_the_filters_of_an_audio_library():
    from transformers.audio_utils import mel_filter_bank

    x, layer = torch.randn(2, 2048, 1), Spectrogram(Shape(2048, 1, 4, RATE), 32, 32, mel=True)
    filters = mel_filter_bank(layer.length // 2 + 1, 32, 0, RATE / 2, RATE, mel_scale="htk")
    expected = filters.T @ scipys_power(x.mT.numpy(), layer)[..., :32]
    assert_allclose(layer.power(x), expected, rtol=1e-3, atol=1e-8)


def test_the_ten_statistics_are_scipys():
    x = np.random.default_rng(0).gamma(2, size=1000) - 5
    rms, peak = np.sqrt(np.mean(x * x)), np.abs(x).max()
    expected = [x.min(), x.max(), x.mean(), np.median(x), rms, x.std()]
    expected += [stats.kurtosis(x, fisher=False), peak, peak / rms, peak / np.abs(x).mean()]
    assert_allclose(np.ravel(list(plain_statistics(x[None, None], RATE).values())), expected)


@pytest.mark.parametrize(("kernel", "stride", "pool"), [(64, 16, 2), (3, 1, 2), (16, 1, 8)])
def test_the_signals_convolution_is_torchs_own(kernel, stride, pool):
    layer, x = SignalConvolution(2, 5, kernel, stride, pool), torch.randn(3, 250, 2)
    padded = nn.functional.pad(x.mT, ((kernel - 1) // 2, kernel // 2))
    weight, bias = layer.convolution.weight[:, :, 0], layer.convolution.bias
    filtered = nn.functional.conv1d(padded, weight, bias, stride).relu()
    torch.testing.assert_close(
        layer(x), nn.functional.max_pool1d(filtered, pool, ceil_mode=True).mT
    )


def test_augmentation_scales_and_shifts_only_while_training():
    layer, x = (
        Augmentation(0, 0.2, 0.1),
        torch.zeros(500, 100, 1).index_fill(1, torch.tensor(50), 1),
    )
    gains, places = torch.cat([layer(x) for _ in range(30)]).max(1)
    assert (gains.min(), gains.max()) == pytest.approx((0.8, 1.2), abs=0.01)
    assert 40 <= places.min() < 50 < places.max() <= 60
    assert layer.eval()(x) is x


def test_the_full_autoencoder_and_classifier_have_the_sizes_of_the_papers_table():
    with torch.device("meta"):
        full = {"size": 256, "components": 0, "hidden": [512, 256, 128]}
        model = built("cae-fox", Shape(RATE, 1, 4, RATE), **full)
        code = model.encoder(torch.empty(1, 3, 256, 256))
        assert (code.shape, decoder()(code).shape) == ((1, 128, 32, 32), (1, 3, 256, 256))
    assert [tuple(d.weight.T.shape) for d in model.dense] == [
        *((131_072, 512), (512, 256), (256, 128), (128, 4))
    ]
    torch.testing.assert_close(coloured(torch.randn(2, 4, 4)).sum(1), torch.ones(2, 4, 4))


def test_a_population_is_evaluated_as_each_of_its_networks_would_be():
    head = nn.Sequential(nn.Linear(4, 6), nn.ReLU(), nn.Linear(6, 3))
    positions, x = torch.randn(5, 51), torch.randn(7, 4)
    for position, logits in zip(positions, population_logits(positions, head[::2], x), strict=True):
        nn.utils.vector_to_parameters(position, head.parameters())
        torch.testing.assert_close(logits.T, head(x))


def test_fox_leaves_the_best_weights_that_it_has_seen_in_the_layers():
    torch.manual_seed(0)
    (x, y), layer = map(torch.tensor, rows()), nn.Linear(4, 3)
    errors = list(hunt([layer], x[..., 0], y, torch.ones(3), 20, 200, 8.0, 10))
    assert errors == sorted(errors, reverse=True)
    wanted = nn.functional.one_hot(y).float()
    assert errors[-1] == pytest.approx(
        nn.functional.mse_loss(layer(x[..., 0]).softmax(1), wanted).item()
    )
    assert (layer(x[..., 0]).argmax(1) == y).float().mean() > 0.85
    assert layer.weight.abs().max() <= 8


@pytest.mark.parametrize("activation", ["relu", "tanh", "sigmoid"])
def test_the_lbfgs_networks_loss_and_gradient_are_torchs(activation):
    (x, y), weights = rows(), np.array([1.0, 2.0, 0.5])
    sizes = {"layers": 2, "units_1": 5, "units_2": 6, "penalty": 24.0, "activation": activation}
    layer = {"relu": nn.ReLU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}[activation]()
    peer = nn.Sequential(nn.Linear(4, 5), layer, nn.Linear(5, 6), layer, nn.Linear(6, 3)).double()
    loss = nn.functional.cross_entropy(
        peer(torch.tensor(x[..., 0]).double()), *map(torch.tensor, (y, weights))
    )
    loss += 0.1 / 2 * sum(each.weight.square().sum() for each in peer[::2])
    objective = built("lbfgs-mlp", Shape(4, 1, 3), **sizes).objective(
        x[..., 0].T.astype(float), y, weights
    )
    found, gradient = objective(nn.utils.parameters_to_vector(peer.parameters()).detach().numpy())
    assert found == pytest.approx(loss.item())
    expected = torch.autograd.grad(loss, list(peer.parameters()))
    assert_allclose(gradient, torch.cat([each.flatten() for each in expected]), atol=1e-10)


@pytest.mark.parametrize(
    ("name", "params", "peer", "tolerance"),
    [
        (
            "linear",
            {"penalty": 4.0, "standardise": False},
            LogisticRegression(C=0.25, tol=1e-8),
            0.01,
        ),
        (
            "lbfgs-mlp",
            {"penalty": 8.0, "activation": "tanh", "standardise": False},
            MLPClassifier([10], "tanh", solver="lbfgs", alpha=8, max_iter=2000, random_state=0),
            0.08,
        ),
        ("knn", {}, KNeighborsClassifier(), 0.02),
    ],
)
def test_it_ends_where_scikit_learn_does(name, params, peer, tolerance):
    (x, y), model = rows(), built(name, Shape(4, 1, 3), **params)
    model.fit(x[:180], y[:180], np.ones(3), seed=0)
    expected = peer.fit(x[:180, :, 0], y[:180]).predict_proba(x[180:, :, 0])
    assert_allclose(model.probabilities(x[180:]), expected, atol=tolerance)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", ["tree", "extra-trees", "boosting"])
def test_stored_trees_answer_as_the_library_that_grew_them(name, classes):
    (x, y), shape = rows(classes), Shape(4, 1, classes)
    (grown := built(name, shape)).fit(x[:180], y[:180], np.ones(classes), seed=0)
    stored = built(name, shape).with_weights(grown.weights())
    assert_allclose(stored.probabilities(x), grown.probabilities(x), atol=1e-5)


def test_resnet_says_what_it_lacks(monkeypatch):
    with pytest.raises(fs.InputError, match="Cannot load the weights 'no/such'"):
        built("resnet-svm", Shape(256, 1, 2, RATE), weights="no/such")
    monkeypatch.setattr(models, "find_spec", lambda _: None)
    with pytest.raises(fs.InputError, match=r"pip install '\.\[resnet\]'"):
        load_model("resnet-svm")
