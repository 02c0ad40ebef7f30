# basic with the frozen lower half of wav2vec 2.0 as its audio frontend. See docs/models.md.
base: whisper_av

model:
  frontends:
    audio:
      name: wav2vec2
      layers: 6
      # A name or a folder is enough. With the sizes given, only training needs Hugging Face.
      pretrained:
        name: facebook/wav2vec2-base-960h
        hidden_size: 768
        num_hidden_layers: 12
        num_attention_heads: 12
        intermediate_size: 3072
