# basic with Whisper's frozen encoder as its audio frontend. See docs/models.md.
base: basic
audio: {kind: waveform}

model:
  frontends:
    audio:
      name: whisper
      # A name or a folder is enough. With the sizes given, only training needs Hugging Face.
      pretrained:
        name: openai/whisper-tiny
        d_model: 384
        encoder_layers: 4
        encoder_attention_heads: 6
        encoder_ffn_dim: 1536

# Babble is the only audio augmentation, since a pretrained frontend is meant for unseen voices.
augment:
  babble: 0.7
  snr: [-8, 15]
  white: 0
  speaker: 0
  muted: 0
