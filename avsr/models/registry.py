"""The registry of network modules (parts) that a config can name, and their construction."""

import inspect
from typing import Any, TypeVar

from pydantic import create_model

from avsr.config import Section, validate
from avsr.errors import UserError
from avsr.models.config import PartConfig
from avsr.plugins import resolve

Part = TypeVar("Part", bound=PartConfig)

_PARTS = {
    "video frontend": {
        "frame_cnn": "frontends.frame_cnn:FrameCNN",
        "stcnn": "frontends.stcnn:STCNN",
        "inception": "frontends.inception:Inception",
        "timm": "frontends.timm_trunk:TimmTrunk",
        "resnet3d": "frontends.resnet3d:ResNet3D",
        "alsos": "frontends.alsos:ALSOS",
        "p3d": "frontends.p3d:P3D",
        "spotfast": "frontends.p3d:SpotFast",
        "multi_grained": "frontends.multi_grained:MultiGrained",
        "deformation_flow": "frontends.deformation_flow:DeformationFlow",
    },
    "landmarks frontend": {
        "landmark_graph": "frontends.landmarks:LandmarkGraph",
        "landmark_motion": "frontends.landmarks:LandmarkMotion",
    },
    "audio frontend": {
        "conv_subsampling": "frontends.subsampling:ConvSubsampling",
        "stacked_frames": "frontends.subsampling:StackedFrames",
        "resnet1d": "frontends.resnet1d:ResNet1D",
        "whisper": "frontends.whisper:WhisperEncoder",
        "wav2vec2": "frontends.wav2vec2:Wav2Vec2",
    },
    "encoder": {
        "bilstm": "encoders.recurrent:BiLSTM",
        "bigru": "encoders.recurrent:BiGRU",
        "conformer": "encoders.conformer:Conformer",
        "transformer": "encoders.transformer:Transformer",
        "mstcn": "encoders.tcn:MSTCN",
        "dctcn": "encoders.tcn:DCTCN",
        "tdnn": "encoders.tdnn:TDNN",
    },
    "fusion": {
        "gated_sum": "fusion.gated_sum:GatedSum",
        "concat": "fusion.concat:Concat",
        "visual_gated": "fusion.gated:VisualGated",
        "audio_visual_gated": "fusion.gated:AudioVisualGated",
        "cross_attention": "fusion.attention:CrossAttention",
        "fusionnet": "fusion.attention:FusionNet",
        "side_by_side": "fusion.side_by_side:SideBySide",
        "projected_concat": "fusion.concat:ProjectedConcat",
        "enhancement": "fusion.enhancement:Enhancement",
        "visual_audio_memory": "fusion.memory:VisualAudioMemory",
    },
    "head": {
        "ctc": "heads.ctc:CTC",
        "phoneme_ctc": "heads.ctc:PhonemeCTC",
        "cascaded_ctc": "heads.cascaded_ctc:CascadedCTC",
        "recurrent_decoder": "heads.recurrent_decoder:RecurrentDecoder",
        "transducer": "heads.transducer:Transducer",
        "frame_classifier": "heads.frame_classifier:FrameClassifier",
        "transformer_decoder": "heads.transformer_decoder:TransformerDecoder",
        "dual_decoder": "heads.dual_decoder:DualDecoder",
        "classifier": "heads.classifier:Classifier",
        "masked_units": "heads.frame_classifier:MaskedUnits",
        "lf_mmi": "heads.lf_mmi:LatticeFreeMMI",
        "pcpg_decoder": "heads.policy_gradient:PolicyGradientDecoder",
        "two_stream_classifier": "heads.two_stream:TwoStreamClassifier",
        "mutual_information": "heads.auxiliary:MutualInformation",
        "clean_spectrum": "heads.auxiliary:CleanSpectrum",
        "penalty": "heads.auxiliary:Penalty",
    },
    "language model": {
        "transformer": "language:TransformerLM",
        "lstm": "language:LSTMLM",
        "gru": "language:GRULM",
    },
}
PARTS = {
    kind: {name: f"avsr.models.{path}" for name, path in parts.items()}
    for kind, parts in _PARTS.items()
}


def build(kind: str, config: Part, sizes: tuple, source: object, key: str) -> tuple[Any, Part]:
    """Construct a part, and return it with a copy of its config that has all defaults filled in.

    `kind` is a key of `PARTS`. `sizes` are the constructor's positional arguments, and the config's
    options are validated against its keyword-only ones. `source` (the config's file) and `key`
    (such as "model.encoder") are for error messages.
    """
    try:
        part = resolve(config.name, PARTS[kind], kind)
    except UserError as error:
        raise UserError(f"{source}: {key}: {error}") from None
    fields: dict[str, Any] = {
        name: (
            Any if each.annotation is each.empty else each.annotation,
            ... if each.default is each.empty else each.default,
        )
        for name, each in inspect.signature(part, eval_str=True).parameters.items()
        if each.kind is each.KEYWORD_ONLY
    }
    schema = create_model("Options", __base__=Section, **fields)
    options = validate(schema, config.options, source, f"{key}.")
    try:
        module = part(*sizes, **dict(options))
    except ValueError as error:
        raise UserError(f"{source}: {key}: {error}") from None
    return module, config.model_copy(update=options.model_dump(mode="json"))
