"""The ERM row of dsprites_dg.flags, ours beside plain PyTorch: python -m benchmarks.resnet_recipe DATA_DIR

Each run prints a JSON line of summed MSEs, on the training domains' validation images and on the unseen domain.
"""

import argparse
import copy
import json
from itertools import product
from pathlib import Path

import numpy as np

from experiments.datasets import dsprites
from experiments.datasets.tasks import Request, Split
from experiments.runner import split_generator
from shift_core.validation.metrics import summed_mse

BATCH, RATE, WEIGHT_DECAY, CHECKS = 36, 0.01, 5e-4, 5
Predictions = tuple[np.ndarray, np.ndarray]


def ours(split: Split, seed: int, options: argparse.Namespace) -> Predictions:
    from scr_jax import SCRRegressor

    settings = {
        "weights": options.weights,
        "model_options": {"side": options.side},
        "sigmoid": True,
        "steps_per_check": options.steps // CHECKS,
        "optimiser": "sgd",
        "weight_decay": WEIGHT_DECAY,
    }
    model = SCRRegressor(
        "paper", method="erm", steps=options.steps, batch_size=BATCH, learning_rate=RATE, settings=settings
    )
    model.set_params(random_state=seed).fit(split.x, split.y, split.sample_domain, split.validation)
    return model.predict(split.x[split.validation]), model.predict(split.x_test)


def pytorch(split: Split, seed: int, options: argparse.Namespace) -> Predictions:
    import safetensors.torch
    import torch
    from torch import nn

    from benchmarks.works.torch_resnet import DEVICE, resnet18
    from scr_jax.models.resnet import weights_file

    torch.manual_seed(seed)
    torch.backends.cudnn.benchmark = True
    backbone, head = resnet18(), nn.Linear(512, split.y.shape[1]).to(DEVICE)
    weights = safetensors.torch.load_file(weights_file(options.weights))
    backbone.load_state_dict({name: value for name, value in weights.items() if not name.startswith("fc.")})
    nn.init.normal_(head.weight, std=0.01)
    nn.init.zeros_(head.bias)
    groups = [{"params": backbone.parameters(), "lr": RATE / 10}, {"params": head.parameters()}]
    optimiser = torch.optim.SGD(groups, RATE, momentum=0.9, weight_decay=WEIGHT_DECAY, nesterov=True, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: (1 + 1e-4 * step) ** -0.75)
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], device=DEVICE)

    def forward(images: torch.Tensor) -> torch.Tensor:
        scaled = ((images / 255 - mean) / std).permute(0, 3, 1, 2)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE != "cpu"):
            features = backbone(nn.functional.interpolate(scaled, options.side, mode="bilinear"))
        return head(features.float()).sigmoid()

    @torch.no_grad()
    def predict(images: np.ndarray) -> np.ndarray:
        backbone.eval()
        return torch.cat([forward(part) for part in torch.as_tensor(images, device=DEVICE).split(125)]).cpu().numpy()

    x, y = (torch.as_tensor(array[~split.validation], device=DEVICE) for array in (split.x, split.y.astype("float32")))
    checks = []
    for _ in range(CHECKS):
        backbone.train()
        for rows in torch.randint(len(x), (options.steps // CHECKS, BATCH), device=DEVICE):
            optimiser.zero_grad()
            nn.functional.mse_loss(forward(x[rows]), y[rows]).backward()
            optimiser.step()
            schedule.step()
        checks.append((predict(split.x[split.validation]), copy.deepcopy((backbone, head))))
    validated, (backbone, head) = min(checks, key=lambda check: summed_mse(split.y[split.validation], check[0]))
    return validated, predict(split.x_test)


def main() -> None:
    libraries = {"ours": ours, "pytorch": pytorch}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--libraries", nargs="+", choices=libraries, default=list(libraries))
    parser.add_argument("--tasks", nargs="+", choices=dsprites.DOMAINS, default=dsprites.DOMAINS)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--weights", default="timm/resnet18.tv_in1k")
    for name, default in {"side": 224, "steps": 5000, "test_rows": 2000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    tasks = dsprites.generalisation(Request(options.data_dir, test_rows=options.test_rows))
    for seed, task, library in product(options.seeds, options.tasks, options.libraries):
        split = tasks[task](split_generator(task, seed))
        validated, tested = libraries[library](split, seed, options)
        errors = {
            "validation": summed_mse(split.y[split.validation], validated),
            "unseen": summed_mse(split.y_test, tested),
            "unseen_mae": float(np.abs(split.y_test - tested).sum(axis=1).mean()),
        }
        print(json.dumps({"library": library, "task": task, "seed": seed} | errors), flush=True)


if __name__ == "__main__":
    main()
