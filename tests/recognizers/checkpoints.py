"""Small random checkpoints with Auto-AVSR's keys."""

import torch

DIM, HEADS, HIDDEN, OUTPUTS = 8, 2, 12, 7
UNITS = "<unk> 1\n\u2581GO 2\n\u2581UP 3\nS 4\n' 5\n"


def linear(name, *shape):
    return {f"{name}.weight": torch.randn(shape) / 4, f"{name}.bias": torch.randn(shape[0])}


def convolution(name, norm, *shape):
    return {f"{name}.weight": torch.randn(shape) / 4} | batch_norm(norm, shape[0])


def batch_norm(name, size):
    return linear(name, size) | {
        f"{name}.running_mean": torch.randn(size),
        f"{name}.running_var": torch.rand(size) + 0.5,
        f"{name}.num_batches_tracked": torch.tensor(0),
    }


def trunk(prefix, kernel):
    name = f"{prefix}layer2.0.downsample"
    weights = convolution(f"{name}.0", f"{name}.1", 6, 4, *[1] * len(kernel))
    for block, inputs, width in [("layer1.0", 4, 4), ("layer2.0", 4, 6), ("layer2.1", 6, 6)]:
        name = prefix + block
        weights |= convolution(f"{name}.conv1", f"{name}.bn1", width, inputs, *kernel)
        weights |= convolution(f"{name}.conv2", f"{name}.bn2", width, width, *kernel)
    return weights


def frontend(name, stream):
    if stream == "video":
        stem = convolution(f"{name}.frontend3D.0", f"{name}.frontend3D.1", 4, 1, 5, 7, 7)
        return stem | trunk(f"{name}.trunk.", (3, 3))
    stem = convolution(f"{name}.trunk.conv1", f"{name}.trunk.bn1", 4, 1, 80)
    return stem | trunk(f"{name}.trunk.", (3,))


def layer(name, attentions, feed_forwards, norms):
    weights = {}
    for attention in attentions:
        for part in ("q", "k", "v", "out"):
            weights |= linear(f"{name}.{attention}.linear_{part}", DIM, DIM)
    for each in feed_forwards:
        weights |= linear(f"{name}.{each}.w_1", HIDDEN, DIM)
        weights |= linear(f"{name}.{each}.w_2", DIM, HIDDEN)
    for norm in norms:
        weights |= linear(f"{name}.norm{norm}", DIM)
    return weights


def encoder(prefix):
    name, norms = f"{prefix}.encoders.0", ["_ff", "_ff_macaron", "_mha", "_conv", "_final"]
    return (
        layer(name, ["self_attn"], ["feed_forward", "feed_forward_macaron"], norms)
        | {f"{name}.self_attn.pos_bias_{each}": torch.randn(HEADS, DIM // HEADS) for each in "uv"}
        | {f"{name}.self_attn.linear_pos.weight": torch.randn(DIM, DIM)}
        | linear(f"{name}.conv_module.pointwise_cov1", 2 * DIM, DIM, 1)
        | linear(f"{name}.conv_module.depthwise_conv", DIM, 1, 5)
        | batch_norm(f"{name}.conv_module.norm", DIM)
        | linear(f"{name}.conv_module.pointwise_cov2", DIM, DIM, 1)
        | linear(f"{prefix}.after_norm", DIM)
    )


def checkpoint(streams=("video",), older=False):
    torch.manual_seed(0)
    weights = layer("decoder.decoders.0", ["self_attn", "src_attn"], ["feed_forward"], "123")
    weights |= linear("ctc.ctc_lo", OUTPUTS, DIM) | linear("decoder.output_layer", OUTPUTS, DIM)
    weights |= linear("decoder.after_norm", DIM)
    weights["decoder.embed.0.weight"] = torch.randn(OUTPUTS, DIM)
    for stream, name in zip(streams, ("encoder", "aux_encoder"), strict=False):
        weights |= frontend(f"{name}.frontend" if older else "frontend", stream) | encoder(name)
        weights |= linear(f"{name}.embed.0" if older else "proj_encoder", DIM, 6)
    if len(streams) > 1:
        weights |= linear("fusion.fc1", HIDDEN, 2 * DIM) | linear("fusion.fc2", DIM, HIDDEN)
        weights |= batch_norm("fusion.bn1", HIDDEN)
    return weights


def language_model():
    """With the keys of ESPnet's Transformer language model."""
    torch.manual_seed(1)
    weights = layer("encoder.encoders.0", ["self_attn"], ["feed_forward"], ["_ff", "_mha"])
    weights |= linear("encoder.embed.0", DIM, 4) | linear("encoder.embed.1", DIM)
    weights |= linear("encoder.after_norm", DIM) | linear("decoder", OUTPUTS, DIM)
    return weights | {"embed.weight": torch.randn(OUTPUTS, 4)}
