"""The networks on signals as a skilled user writes them, with torch's own layers and our sizes."""

import torch
from torch import nn
from torch.nn import functional

from peers.plain_torch import Last


class LogSpectrogram(nn.Module):
    def __init__(self, frames):
        super().__init__()
        self.frames, self.window = frames, torch.hann_window(128)

    def forward(self, x):
        lines = torch.stft(x.flatten(0, 1), 128, 64, window=self.window, return_complex=True)
        power = lines[:, 1:].abs().square().unflatten(0, x.shape[:2])
        return functional.adaptive_avg_pool2d(power, (64, self.frames)).add(1e-8).log()


def blocks(channels, *filters, norm):
    layers = []
    for inputs, outputs in zip((channels, *filters), filters, strict=False):
        layers += [nn.Conv2d(inputs, outputs, 3, padding=1)] + [nn.BatchNorm2d(outputs)] * norm
        layers += [nn.ReLU(), nn.MaxPool2d(2)]
    return [*layers, nn.Flatten()]


def image_branch(channels, units):
    layers = blocks(channels, 8, 16, 32, norm=True)
    return nn.Sequential(LogSpectrogram(32), *layers, nn.LazyLinear(units), nn.ReLU())


def wdcnn(channels, classes):
    layers = []
    for inputs, filters in zip((channels, 16, 32, 64, 64), (16, 32, 64, 64, 64), strict=True):
        sizes = (3, 1, 1) if layers else (64, 16, 24)
        layers += [nn.Conv1d(inputs, filters, *sizes), nn.BatchNorm1d(filters), nn.ReLU()]
        layers += [nn.MaxPool1d(2)]
    dense = nn.LazyLinear(100), nn.BatchNorm1d(100), nn.ReLU(), nn.Linear(100, classes)
    return nn.Sequential(*layers, nn.Flatten(), *dense)


def stft_cnn(channels, classes):
    return nn.Sequential(image_branch(channels, 64), nn.Dropout(0.3), nn.Linear(64, classes))


class ResCnnBilstm(nn.Module):
    def __init__(self, channels, classes, samples=2048):
        super().__init__()
        self.image = image_branch(channels, 32)
        self.lstm = Last(
            nn.LSTM(samples * channels // 32, 32, batch_first=True, bidirectional=True)
        )
        self.residual = nn.Sequential(
            nn.Linear(96, 96), nn.BatchNorm1d(96), nn.ReLU(), nn.Linear(96, 96)
        )
        self.head = nn.Sequential(nn.ReLU(), nn.Dropout(0.3), nn.Linear(96, classes))

    def forward(self, x):
        joined = torch.cat([self.image(x), self.lstm(x.mT.reshape(len(x), 32, -1))], dim=1)
        return self.head(joined + self.residual(joined))


class DualCnnLstm(nn.Module):
    def __init__(self, channels, classes):
        super().__init__()
        self.convolutions = nn.Sequential(
            *(nn.Conv1d(channels, 32, 16, padding=8), nn.ReLU(), nn.MaxPool1d(8)),
            *(nn.Conv1d(32, 64, 8, padding=4), nn.ReLU(), nn.MaxPool1d(8), nn.Dropout(0.3)),
        )
        lstm = Last(nn.LSTM(64, 64, batch_first=True))
        self.time = nn.Sequential(lstm, nn.Linear(64, 64), nn.ReLU())
        layers = blocks(channels, 16, 32, norm=False)
        self.frequency = nn.Sequential(LogSpectrogram(16), *layers, nn.LazyLinear(32), nn.ReLU())
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(96, classes))

    def forward(self, x):
        x = functional.instance_norm(x).roll(int(torch.randint(-200, 200, ())), 2)
        x = x * torch.empty(len(x), 1, 1).uniform_(0.9, 1.1) + 0.05 * torch.randn_like(x)
        return self.head(torch.cat([self.time(self.convolutions(x).mT), self.frequency(x)], dim=1))


NETWORKS = {
    "wdcnn": wdcnn,
    "stft-cnn": stft_cnn,
    "res-cnn-bilstm": ResCnnBilstm,
    "dual-cnn-lstm": DualCnnLstm,
}
