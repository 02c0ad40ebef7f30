base: ./transducer.yaml
tokens: {kind: character}
model:
  heads:
    ctc: null
    frames: null
    early_frames: null
    transducer: {layers: 2}
