"""The five networks and their training as a skilled user writes them, with torch's own layers.

They compute what ours do, with the same class weights and schedule, so the losses compare.
"""

import torch
from torch import nn
from torch.nn import functional

WIDTH = 64


class Last(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x):
        state = self.layer(x)[1]
        return (state[0] if isinstance(state, tuple) else state).transpose(0, 1).flatten(1)


class Convolution(nn.Module):
    def __init__(self, channels, filters):
        super().__init__()
        self.layers = nn.Sequential(
            nn.ZeroPad1d((2, 0)),
            nn.Conv1d(channels, filters, 3),
            nn.BatchNorm1d(filters),
            nn.ReLU(),
        )

    def forward(self, x):
        return self.layers(x.mT).mT


class Encoder(nn.Module):
    def __init__(self, channels, heads, key_dim, ffn_units, dropout):
        super().__init__()
        self.heads, self.dropout = heads, nn.Dropout(dropout)
        self.embedding = nn.Linear(channels, WIDTH)
        self.projections = nn.Linear(WIDTH, 3 * heads * key_dim)
        self.output = nn.Linear(heads * key_dim, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.Linear(WIDTH, ffn_units), nn.ReLU(), nn.Dropout(dropout), nn.Linear(ffn_units, WIDTH)
        )
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)

    def forward(self, x):
        x = self.embedding(x).relu()
        if self.training:
            x = x + 0.01 * torch.randn_like(x)
        parts = self.projections(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2)
        x = self.first_norm(x + self.dropout(self.output(attended)))
        return self.second_norm(x + self.dropout(self.feed_forward(x)))


def build(model, config, steps, channels, classes):
    units, filters, dropout = config["units"], config.get("filters"), nn.Dropout(config["dropout"])
    match model:
        case "mlp":
            layers = [nn.Flatten(), nn.Linear(steps * channels, units), nn.ReLU(), dropout]
            layers += [nn.Linear(units, units), nn.ReLU()]
        case "lstm":
            layers = [Last(nn.LSTM(channels, units, batch_first=True))]
        case "gru-tcn":
            layers = [
                Convolution(channels, filters),
                Last(nn.GRU(filters, units, batch_first=True)),
            ]
        case "cnn-bilstm":
            lstm = nn.LSTM(filters, units, batch_first=True, bidirectional=True)
            layers, units = [Convolution(channels, filters), Last(lstm)], 2 * units
        case "transformer-lstm":
            sizes = (config[name] for name in ("heads", "key_dim", "ffn_units", "dropout"))
            layers = [Encoder(channels, *sizes), Last(nn.LSTM(WIDTH, units, batch_first=True))]
            layers += [dropout, nn.Linear(units, 128), nn.ReLU()]
            dropout, units = nn.Dropout(0.2), 128
    return nn.Sequential(*layers, dropout, nn.Linear(units, classes))


def best_losses(model, config, data, bfloat16=False, epochs=6):
    """After each epoch, the best validation loss so far. `data` is on the device already."""
    x, y, validation_x, validation_y, class_weights = data
    network = build(model, config, *x.shape[1:], len(class_weights)).to(x.device)
    optimizer = torch.optim.Adam(network.parameters(), config.get("lr", 1e-3), fused=True)
    plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, factor=0.5, patience=2)
    best = float("inf")
    for _ in range(epochs):
        network.train()
        for rows in torch.randperm(len(y), device=x.device).split(128):
            optimizer.zero_grad()
            with torch.autocast(x.device.type, torch.bfloat16, enabled=bfloat16):
                loss = functional.cross_entropy(network(x[rows]), y[rows], class_weights)
            loss.backward()
            optimizer.step()
        network.eval()
        with torch.no_grad():
            loss = functional.cross_entropy(network(validation_x), validation_y, class_weights)
        plateau.step(loss.item())
        best = min(best, loss.item())
        yield best
