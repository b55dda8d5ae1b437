"""Training of the `mri` tract's generators: `babblelab train mri`, the recipe of the shipped model.

The data are videos from the USC 75-speaker corpus (Lim et al. 2021, CC BY 4.0). Their audio is never read.

The model is a VAE-GAN: the generator is trained against a discriminator, and also to reconstruct real frames
from an encoder's latents. Closures and extreme vowels are rare in the scans, and the reconstruction loss
keeps them within the generator's range.
"""

from pathlib import Path
from typing import Any

import av
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import softplus

from babblelab.learner.inversion.mri.tract import (
    IMAGE_SIZE_PX,
    PIXEL_COUNT,
    SUBJECTS,
    ImageGenerator,
    MriSubject,
    build_dense_network,
    build_generators,
)
from babblelab.learner.training.trainer import CheckpointDirectory, Trainer
from babblelab.learner.weights import save_model
from babblelab.stimuli.errors import InputError
from babblelab.stimuli.models import find_device

SCAN_SIZE_PX = 84
MAX_VIDEO_FRAMES = 50_000  # ten minutes
MEAN_BRIGHTNESS = 0.25
HELD_OUT_FRACTION = 0.1  # taken from the end of each video

MODEL_SIZES = {"latents": 16, "width": 128}
BATCH_SIZE, WEIGHT_DECAY = 64, 0.2
ENCODER_BLUR_PX = 1.2
INSTANCE_NOISE_STD = 0.4  # added to the discriminator's inputs, to mask the scanner's noise
RECONSTRUCTION_WEIGHT, KL_WEIGHT, ADVERSARIAL_WEIGHT = 200.0, 0.0008, 0.02


def train_mri(folder: Path | str, out: Path | str, *, steps: int = 4000, seed: int = 0) -> dict[str, Any]:
    """Train a generator for each subject, on a GPU if one is available. An interrupted run is resumed.

    Args:
        folder: A directory with videos named `sub001*.mp4` and `sub006*.mp4`, at any depth.
        out: The path of the new model file.
        steps: The number of training steps per subject.
        seed: The random seed.

    Returns:
        `steps`, and each subject's results on held-out frames.

    Raises:
        InputError: If `out` exists, or if a subject's videos are missing, unreadable or too short.
    """
    video_paths, device, model_path = _list_videos(Path(folder)), find_device(), Path(out)
    use_bfloat16 = device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    with CheckpointDirectory(model_path, (video_paths, steps, seed)) as checkpoints, torch.random.fork_rng():
        datasets = {subject: _load_dataset(subject, paths) for subject, paths in video_paths.items()}
        torch.manual_seed(seed)
        model, results = build_generators(**MODEL_SIZES), dict[str, Any](steps=steps)
        for subject, generator in model.items():
            assert isinstance(generator, ImageGenerator)
            training_images, held_out_images = datasets[subject]
            vae_gan = VaeGan(generator, training_images).to(device)
            trainer = Trainer(
                vae_gan, steps, seed, WEIGHT_DECAY, f"Training on {subject}", checkpoints.get_path(subject)
            )
            for _ in trainer:
                rng = trainer.generator
                indices = torch.randint(len(training_images), (BATCH_SIZE,), generator=rng, device=device)
                with torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16):
                    loss = vae_gan(training_images[indices], rng)
                trainer.update_weights(loss)
            metrics = vae_gan.compute_metrics(held_out_images)
            results[subject] = {"training_frames": len(training_images), **metrics}
        save_model(model, model_path, MODEL_SIZES, results)
    return results


class ImageEncoder(nn.Module):
    """A map from flattened images to vectors: the architecture of both the encoder and the discriminator.

    Images are first blurred and downsampled by two. The generator would otherwise learn to exploit speckle.
    """

    def __init__(self, mean_image: Tensor, output_size: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(mean_image)
        distance_px = torch.arange(IMAGE_SIZE_PX) - torch.arange(0.5, IMAGE_SIZE_PX, 2)[:, None]
        self.blur = nn.Buffer((-0.5 * (distance_px / ENCODER_BLUR_PX) ** 2).softmax(1))
        self.layers = build_dense_network(PIXEL_COUNT // 4, 192, 192, output_size)

    def forward(self, images: Tensor) -> Tensor:
        residuals = (images - self.mean).view(-1, IMAGE_SIZE_PX, IMAGE_SIZE_PX)
        return self.layers(2 * (self.blur @ residuals @ self.blur.T).flatten(1)).float()


class VaeGan(nn.Module):
    """A generator with a discriminator and an encoder. One loss gives each its own objective's gradient."""

    def __init__(self, generator: ImageGenerator, training_images: Tensor) -> None:
        super().__init__()
        mean_image = training_images.mean(0)
        generator.paint.bias.data = ((mean_image + 0.1) / 1.2).logit()  # start near the mean image
        generator.paint.weight.data *= 0.05
        self.generator = generator
        self.discriminator = ImageEncoder(mean_image, 1)
        self.encoder = ImageEncoder(mean_image, 2 * generator.latent_size)

    def forward(self, real_images: Tensor, rng: torch.Generator) -> Tensor:
        """Compute the training loss of a batch."""

        def sample_noise(template: Tensor) -> Tensor:
            return torch.randn(template.shape, generator=rng, device=template.device)

        mean, log_std = self.encoder(real_images).chunk(2, -1)
        log_std = log_std - 2  # a narrow initial posterior activates more of the latent dimensions
        latents = torch.cat([mean + log_std.exp() * sample_noise(mean), sample_noise(mean)])
        reconstructions, prior_samples = self.generator(latents).chunk(2)
        kl_divergence = (0.5 * (mean.square() + (2 * log_std).exp() - 1) - log_std).sum(-1).mean()

        instance_noise = INSTANCE_NOISE_STD * sample_noise(real_images)
        fake_images = prior_samples + instance_noise
        discriminator_inputs = torch.cat([real_images + instance_noise, fake_images.detach()])
        real_logits, fake_logits = self.discriminator(discriminator_inputs).chunk(2)
        frozen_weights = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        frozen_logits = torch.func.functional_call(self.discriminator, frozen_weights, fake_images)
        generator_loss = softplus(-frozen_logits).mean()
        discriminator_loss = (softplus(-real_logits) + softplus(fake_logits)).mean()
        return (
            RECONSTRUCTION_WEIGHT * (reconstructions - real_images).square().mean()
            + KL_WEIGHT * kl_divergence
            + ADVERSARIAL_WEIGHT * (generator_loss + discriminator_loss)
        )

    @torch.no_grad()
    def compute_metrics(self, held_out_images: Tensor) -> dict[str, float]:
        """Compute the variance explained, and that of prior samples, relative to the held-out variance."""
        latents = self.encoder(held_out_images).chunk(2, -1)[0]
        variance = held_out_images.var(0).mean()
        reconstruction_error = (self.generator(latents) - held_out_images).square().mean()
        sample_variance = self.generator(torch.randn_like(latents)).var(0).mean()
        return {
            "held_out_frames": len(held_out_images),
            "variance_redrawn": round((1 - reconstruction_error / variance).item(), 3),
            "variance_invented": round((sample_variance / variance).item(), 3),
        }


def _list_videos(directory: Path) -> dict[str, list[Path]]:
    """List each subject's videos below `directory`. Of files with the same name, only the first is used."""
    paths_by_name = {path.name: path for path in sorted(directory.rglob("sub*.mp4"), reverse=True)}
    video_paths = {
        subject: [path for name, path in sorted(paths_by_name.items()) if name.startswith(subject)]
        for subject in SUBJECTS
    }
    if missing_subjects := [subject for subject, paths in video_paths.items() if not paths]:
        raise InputError(
            f"{directory} contains no video named {missing_subjects[0]}*.mp4. "
            f"Training requires {' and '.join(SUBJECTS)} of the USC 75-speaker corpus."
        )
    return video_paths


def _load_dataset(subject: str, video_paths: list[Path]) -> tuple[Tensor, Tensor]:
    """Return a subject's training images and held-out images, each (frames, pixels)."""
    videos = [_read_video(path, SUBJECTS[subject]).flatten(1) for path in video_paths]
    splits = [video.tensor_split([round((1 - HELD_OUT_FRACTION) * len(video))]) for video in videos]
    training_images, held_out_images = (
        torch.cat(split).to(find_device()) for split in zip(*splits, strict=True)
    )
    if len(held_out_images) < 2:
        frame_count = len(training_images) + len(held_out_images)
        raise InputError(f"The videos of {subject} have only {frame_count} frames, too few to train on.")
    return training_images, held_out_images


def _read_video(path: Path, subject: MriSubject) -> Tensor:
    """Read cropped images, (frames, height, width), with air near 0 and the brightest tissue near 1."""
    left, top = subject.crop_origin
    crop = np.s_[top : top + IMAGE_SIZE_PX, left : left + IMAGE_SIZE_PX]
    frames = []
    try:
        with path.open("rb") as file, av.open(file, "r", format="mp4") as container:
            for frame in container.decode(video=0):
                if (frame.width, frame.height) != (SCAN_SIZE_PX, SCAN_SIZE_PX):
                    raise InputError(
                        f"{path}: the frames are {frame.width} x {frame.height} pixels, "
                        f"not {SCAN_SIZE_PX} x {SCAN_SIZE_PX}."
                    )
                frames.append(frame.to_ndarray(format="gray")[crop])
                if len(frames) > MAX_VIDEO_FRAMES:
                    raise InputError(f"{path} has more than {MAX_VIDEO_FRAMES:,} frames.")
        pixels = np.stack(frames)
    except (av.FFmpegError, OSError, ValueError, IndexError) as error:
        raise InputError(f"{path}: cannot read this file as a video.") from error

    air_brightness = float(np.percentile(pixels[::10].astype(float), 10))
    images = torch.from_numpy(pixels).float().sub_(air_brightness).relu_()
    brightness = images.mean((1, 2), keepdim=True)
    if brightness.min() == 0:
        raise InputError(f"{path}: some frames are blank.")
    # The first frames of a scan are too bright and are dropped. The rest flicker and are normalised.
    is_steady_state = brightness.flatten() < 1.15 * brightness.median()
    return images.mul_(MEAN_BRIGHTNESS / brightness)[is_steady_state].clamp_(max=1)
