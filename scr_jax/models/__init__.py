"""Backbones by name. Each is built from `(input_shape, rngs)` and maps a batch to features."""

from scr_jax.models.deepdta import DeepDTA
from scr_jax.models.lstnet import LSTNet
from scr_jax.models.resnet import ResNet18
from scr_jax.models.robust_convnet import RobustConvNet
from scr_jax.models.wave_mlp import WaveMLP
from scr_jax.models.window_mlp import WindowMLP
from shift_core.training.compiled import watch
from shift_core.training.networks.convnet import ConvNet
from shift_core.training.networks.functional import Backbones
from shift_core.training.networks.mlp import MLP

MODELS: Backbones = {
    "mlp": MLP,
    "wave_mlp": WaveMLP,
    "window_mlp": WindowMLP,
    "convnet": ConvNet,
    "robust_convnet": RobustConvNet,
    "lstnet": LSTNet,
    "deepdta": DeepDTA,
    "resnet18": ResNet18,
}
watch(MODELS)

__all__ = ["MLP", "MODELS", "ConvNet", "DeepDTA", "LSTNet", "ResNet18", "RobustConvNet", "WaveMLP", "WindowMLP"]
