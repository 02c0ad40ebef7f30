# basic, hearing through Whisper's frozen encoder. See docs/pretrained.md.
base: basic
audio: {kind: waveform}

model:
  frontends:
    audio:
      name: whisper
      # A name or folder alone will do. With the sizes, only training needs the hub.
      pretrained:
        name: openai/whisper-tiny
        d_model: 384
        encoder_layers: 4
        encoder_attention_heads: 6
        encoder_ffn_dim: 1536

# Babble alone: a pretrained frontend is chosen for voices that training does not have.
augment:
  babble: 0.7
  snr: [-8, 15]
  white: 0
  speaker: 0
  muted: 0
