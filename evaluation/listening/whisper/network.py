"""Whisper's weights and forward pass, reordered to be fast on short clips.

The weights and the mathematics are those of openai-whisper. Matrix products run in the chosen precision; the
residual stream and the layer norms stay in float32. Tensors have shape (clips, positions, width) unless
stated otherwise.
"""

import pickle
import re
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from whisper.model import ModelDimensions, MultiHeadAttention, ResidualAttentionBlock, Whisper

from babblelab.stimuli.errors import InputError

HEAD_WIDTH = 64  # the same in every size of Whisper
EXACT_LOGIT_COUNT = 64  # the number of top logits that are recomputed in float32
# Substitutions that convert Hugging Face's parameter names to openai-whisper's.
PARAMETER_SUBSTITUTIONS = {
    r"^model\.": "",
    r"\.layers\.": ".blocks.",
    r"\.self_attn_layer_norm\.": ".attn_ln.",
    r"\.encoder_attn_layer_norm\.": ".cross_attn_ln.",
    r"\.final_layer_norm\.": ".mlp_ln.",
    r"\.self_attn\.": ".attn.",
    r"\.encoder_attn\.": ".cross_attn.",
    r"\.q_proj\.": ".query.",
    r"\.k_proj\.": ".key.",
    r"\.v_proj\.": ".value.",
    r"\.out_proj\.": ".out.",
    r"\.fc1\.": ".mlp.0.",
    r"\.fc2\.": ".mlp.2.",
    r"^encoder\.layer_norm\.": "encoder.ln_post.",
    r"^decoder\.layer_norm\.": "decoder.ln.",
    r"\.embed_positions\.weight": ".positional_embedding",
    r"\.embed_tokens\.": ".token_embedding.",
}


def load_whisper(path: Path) -> Whisper:
    """Load an OpenAI `.pt` checkpoint or a Hugging Face `.safetensors` file as a float32 model."""
    try:
        if path.suffix == ".safetensors":
            weights = {_convert_parameter_name(name): tensor for name, tensor in load_file(path).items()}
            weights.pop("proj_out.weight", None)  # tied to the token embedding
        else:
            weights = torch.load(path, map_location="cpu", weights_only=True)["model_state_dict"]
        model = _build_uninitialised_model(_infer_dimensions(weights))
        model.load_state_dict({name: tensor.float() for name, tensor in weights.items()}, assign=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, LookupError, EOFError, TypeError) as error:
        raise InputError(
            f"{path} is not a Whisper checkpoint, or is corrupt. "
            "Give one of OpenAI's .pt files or Hugging Face's model.safetensors."
        ) from error
    return model.eval().requires_grad_(False)


def _convert_parameter_name(name: str) -> str:
    for pattern, replacement in PARAMETER_SUBSTITUTIONS.items():
        name = re.sub(pattern, replacement, name)
    return name


def _infer_dimensions(weights: dict[str, Tensor]) -> ModelDimensions:
    def count_layers(prefix: str) -> int:
        return sum(name.startswith(prefix) and name.endswith("mlp_ln.weight") for name in weights)

    audio_context, audio_width = weights["encoder.positional_embedding"].shape
    text_context, text_width = weights["decoder.positional_embedding"].shape
    return ModelDimensions(
        n_mels=weights["encoder.conv1.weight"].shape[1],
        n_audio_ctx=audio_context,
        n_audio_state=audio_width,
        n_audio_head=audio_width // HEAD_WIDTH,
        n_audio_layer=count_layers("encoder"),
        n_vocab=len(weights["decoder.token_embedding.weight"]),
        n_text_ctx=text_context,
        n_text_state=text_width,
        n_text_head=text_width // HEAD_WIDTH,
        n_text_layer=count_layers("decoder"),
    )


def _build_uninitialised_model(dimensions: ModelDimensions) -> Whisper:
    """Build a model to assign weights to, skipping the random initialisation, which takes seconds."""
    model = Whisper(replace(dimensions, n_audio_layer=0, n_text_layer=0, n_vocab=1))
    model.dims = dimensions
    with torch.device("meta"):
        for stack, width, layer_count, has_cross_attention in (
            (model.encoder, dimensions.n_audio_state, dimensions.n_audio_layer, False),
            (model.decoder, dimensions.n_text_state, dimensions.n_text_layer, True),
        ):
            head_count = width // HEAD_WIDTH
            stack.blocks.extend(
                ResidualAttentionBlock(width, head_count, has_cross_attention) for _ in range(layer_count)
            )
    embedding = torch.empty(dimensions.n_vocab, dimensions.n_text_state)
    model.decoder.token_embedding = nn.Embedding.from_pretrained(embedding)
    return model


def compute_attention(query: Tensor, key: Tensor, value: Tensor) -> Tensor:
    """Compute unmasked attention over (clips, heads, positions, width), scaled for `HEAD_WIDTH`."""
    if not (query.is_cpu and query.dtype == torch.bfloat16):
        return functional.scaled_dot_product_attention(query, key, value, scale=HEAD_WIDTH**-0.5)
    # torch's fused kernel does not benefit from a CPU's bfloat16 units. Centring the keys leaves the softmax
    # unchanged and makes the scores smaller, which reduces their rounding error.
    operands = (query * HEAD_WIDTH**-0.5, key - key.mean(2, keepdim=True), value)
    head_operands = zip(*(operand.flatten(0, 1) for operand in operands), strict=True)
    heads = [(queries @ keys.T).softmax(-1) @ values for queries, keys, values in head_operands]
    return torch.stack(heads).view(query.shape)


class WhisperNetwork:
    """A model's layers and audio encoder, evaluated in one precision."""

    def __init__(self, model: Whisper, dtype: torch.dtype) -> None:
        self.model = model
        self.dtype = dtype
        self.cast_parameter: Callable[[Tensor], Tensor] = cache(lambda parameter: parameter.to(dtype))

    def apply_linear(self, layer: nn.Linear, states: Tensor) -> Tensor:
        """Apply a linear layer in this network's precision."""
        bias = None if layer.bias is None else self.cast_parameter(layer.bias)
        return functional.linear(states.to(self.dtype), self.cast_parameter(layer.weight), bias)

    def project_heads(self, layer: nn.Linear, states: Tensor) -> Tensor:
        """Project `states` and split the result into (clips, heads, positions, head width)."""
        return self.apply_linear(layer, states).unflatten(-1, (-1, HEAD_WIDTH)).transpose(1, 2)

    def project_query_key_value(
        self, attention: MultiHeadAttention, states: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the three inputs of self-attention, each as (clips, heads, positions, head width)."""
        return (
            self.project_heads(attention.query, states),
            self.project_heads(attention.key, states),
            self.project_heads(attention.value, states),
        )

    def merge_heads(self, layer: nn.Linear, heads: Tensor) -> Tensor:
        """Concatenate (clips, heads, positions, head width) over heads, and apply the output projection."""
        return self.apply_linear(layer, heads.transpose(1, 2).flatten(2))

    def apply_feed_forward(self, block: ResidualAttentionBlock, states: Tensor) -> Tensor:
        """Apply a block's layer norm and feed-forward layers, without the residual connection."""
        activations = torch.ops.aten.gelu_(self.apply_linear(block.mlp[0], block.mlp_ln(states)))
        return self.apply_linear(block.mlp[2], activations)

    def encode_spectrograms(self, log_mels: Tensor) -> Tensor:
        """Compute the audio features of log-mel spectrograms with shape (clips, bands, frames)."""
        # A CPU is fastest when one clip's activations stay in its cache.
        batch_size = 1 if log_mels.is_cpu else len(log_mels)
        return torch.cat([self._encode_batch(batch) for batch in log_mels.split(batch_size)])

    def _encode_batch(self, log_mels: Tensor) -> Tensor:
        encoder, states = self.model.encoder, self.embed_spectrograms(log_mels)
        for block in encoder.blocks:
            query, key, value = self.project_query_key_value(block.attn, block.attn_ln(states).to(self.dtype))
            self.complete_encoder_block(block, states, compute_attention(query, key, value))
        return encoder.ln_post(states).to(self.dtype)

    def complete_encoder_block(self, block: ResidualAttentionBlock, states: Tensor, heads: Tensor) -> None:
        """Add the projection of the attention `heads`, and then the feed-forward output, to `states`."""
        states += self.merge_heads(block.attn.out, heads)
        states += self.apply_feed_forward(block, states)

    def embed_spectrograms(self, log_mels: Tensor) -> Tensor:
        """Return the input of the first block. Trailing silence gives identical frames, computed once."""
        encoder = self.model.encoder
        frame_count = 2 * count_varying_positions(log_mels) + 8
        output = functional.gelu(encoder.conv2(functional.gelu(encoder.conv1(log_mels[..., :frame_count]))))
        padding = output[..., -2:-1].expand(-1, -1, log_mels.shape[-1] // 2 - output.shape[-1])
        output = torch.cat([output[..., :-1], padding, output[..., -1:]], -1)
        return output.transpose(1, 2).contiguous() + encoder.positional_embedding


def count_varying_positions(log_mels: Tensor) -> int:
    """Count the encoder positions, of two frames each, before the trailing silence of every clip."""
    varying_frames = (log_mels != log_mels[..., -1:]).flatten(0, 1).any(0).nonzero()
    return 1 + (int(varying_frames[-1]) // 2 if len(varying_frames) else 0)


class WhisperDecoder:
    """The text decoder with a key-value cache, for one token at a time or a whole tree of candidates.

    Attributes:
        audio_features: The audio features of each active batch row. Other rows attend to no audio, so that
            a batch keeps its shape, and therefore its rounding, whichever clips it contains.
    """

    def __init__(self, network: WhisperNetwork, audio_features: dict[int, Tensor]) -> None:
        self.audio_features = audio_features
        self._network = network
        self._key_value_cache: dict[MultiHeadAttention, tuple[Tensor, Tensor]] = {}
        self._token_count = 0

    def append_tokens(self, tokens: Tensor, attention_mask: Tensor | None = None) -> Tensor:
        """Append tokens with shape (clips, n), and return the decoder state after each.

        `attention_mask[i, j]` is true if token j is token i or precedes it. The default is a causal mask.
        """
        decoder = self._network.model.decoder
        count = tokens.shape[1]
        if attention_mask is None:
            attention_mask = torch.ones(count, count, dtype=torch.bool, device=tokens.device).tril()
        attention_mask = functional.pad(attention_mask, (self._token_count, 0), value=True)
        self._token_count += count
        states = decoder.token_embedding(tokens) + decoder.positional_embedding[attention_mask.sum(1) - 1]
        for block in decoder.blocks:
            states += self._apply_self_attention(block.attn, block.attn_ln(states), attention_mask)
            states += self._apply_cross_attention(block.cross_attn, block.cross_attn_ln(states))
            states += self._network.apply_feed_forward(block, states)
        return decoder.ln(states)

    def compute_logits(self, states: Tensor) -> Tensor:
        """Return the float32 logits of the next token, with shape (..., vocabulary)."""
        network = self._network
        embedding = network.model.decoder.token_embedding.weight
        logits = functional.linear(states.to(network.dtype), network.cast_parameter(embedding)).float()
        # bfloat16 rounds a logit of 20 to the nearest eighth, so the top logits are recomputed in float32.
        top_tokens = logits.topk(EXACT_LOGIT_COUNT).indices
        return logits.scatter(-1, top_tokens, (embedding[top_tokens] @ states[..., None])[..., 0])

    def _apply_self_attention(self, attention: MultiHeadAttention, states: Tensor, mask: Tensor) -> Tensor:
        query, key, value = self._network.project_query_key_value(attention, states)
        if attention in self._key_value_cache:
            cached_key, cached_value = self._key_value_cache[attention]
            key, value = torch.cat([cached_key, key], 2), torch.cat([cached_value, value], 2)
        self._key_value_cache[attention] = key, value
        heads = functional.scaled_dot_product_attention(query, key, value, mask)
        return self._network.merge_heads(attention.out, heads)

    def _apply_cross_attention(self, attention: MultiHeadAttention, states: Tensor) -> Tensor:
        network = self._network
        query = network.project_heads(attention.query, states)
        if states.shape[1] >= HEAD_WIDTH:
            heads = torch.zeros_like(query)
            for row, frames in self.audio_features.items():
                key = network.project_heads(attention.key, frames[None])
                value = network.project_heads(attention.value, frames[None])
                heads[row] = compute_attention(query[row, None], key, value)[0]
            return network.merge_heads(attention.out, heads)
        # With few tokens, projecting the queries is cheaper than projecting the 1,500 audio frames X:
        # q (X Wk')' = (q Wk) X', and A (X Wv') = (A X) Wv'.
        head_count = query.shape[1]
        key_weights, value_weights = (
            network.cast_parameter(layer.weight).unflatten(0, (head_count, -1))
            for layer in (attention.key, attention.value)
        )
        projected_queries = torch.einsum("chtd,hdw->chtw", query, key_weights).flatten(1, 2)
        pooled_frames = torch.zeros_like(projected_queries)
        for row, frames in self.audio_features.items():
            pooled_frames[row] = compute_attention(
                projected_queries[row, None, None], frames[None, None], frames[None, None]
            )
        heads = torch.einsum("chtw,hdw->chtd", pooled_frames.unflatten(1, (head_count, -1)), value_weights)
        return network.merge_heads(attention.out, heads + attention.value.bias.view(head_count, 1, -1))
