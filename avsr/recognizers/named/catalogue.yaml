# The models that can be given by name; docs/named_models.md describes the keys.
# `search` holds the settings of each published score, from configs/*.ini of
# mpc001/Visual_Speech_Recognition_for_Multiple_Languages. All have a CTC weight of 0.1.
# A file is pinned to a revision where one is known.

grid:
  description: Reads only the 51 words of the GRID corpus's commands
  streams: [v, a, av]
  language: en
  licence: CC BY 4.0
  source: trained by this project on the GRID corpus (Cooke et al., 2006)
  megabytes: 3

auto-avsr:
  description: Auto-AVSR (Ma et al., 2023) for the lips, with its language model
  streams: [v]
  language: en
  licence: non-commercial use only
  source: a third party's copy, by Amanvir on Hugging Face
  score: 19.1% WER on LRS3
  search: {beam: 40, lm_weight: 0.3}
  files:
    weights:
      url: https://huggingface.co/Amanvir/LRS3_V_WER19.1/resolve/c0b413f56b164565865a63f00774ee55a9738cc5/model.pth
      sha256: e740cef369abeabd0ba2c18e37a0661342e1d94d432d6caa77755a11821d8fe3
      megabytes: 1001.9
    settings:
      url: https://huggingface.co/Amanvir/LRS3_V_WER19.1/resolve/c0b413f56b164565865a63f00774ee55a9738cc5/model.json
      sha256: e062e8c58579f54cb51087e639e674781189809905db4162efe0fe1325356d4f
      megabytes: 0.006
    tokens: &units
      url: https://raw.githubusercontent.com/mpc001/auto_avsr/182b62837773ab01052d4ac21ef1d2203ea7d267/spm/unigram/unigram5000_units.txt
      sha256: 29001d967ad290e28f6f1d7d47e07e314354bf67d3b1f494e936fa2fed9a9122
      megabytes: 0.074
    lm:
      url: https://huggingface.co/Amanvir/lm_en_subword/resolve/f4e39b6d0904b2a900c53a2fff0377796c797bdc/model.pth
      sha256: c75aa39020dec98f432c8689b145d3f4cc407d4daa90a0c64202386c34f83c18
      megabytes: 215.1
    lm_settings:
      url: https://huggingface.co/Amanvir/lm_en_subword/resolve/f4e39b6d0904b2a900c53a2fff0377796c797bdc/model.json
      sha256: 6e2d2004e4066af3e5a3d74c53b0d648fd53904da07178671d1cbe28a206d548
      megabytes: 0.001

auto-avsr-av:
  description: Auto-AVSR for the lips and the sound together
  streams: [av]
  language: en
  licence: non-commercial use only
  source: a third party's copy, by nguyenvulebinh on Hugging Face
  score: 0.9% WER on LRS3
  search: {beam: 40}
  files:
    weights:
      url: https://huggingface.co/nguyenvulebinh/auto_avsr_av_trlrwlrs2lrs3vox2avsp_base/resolve/main/model.safetensors
      sha256: 1e013dbec3ba367a2c5da7d12a8e9d70c181512d39bea630a694a20cf17470cc
      megabytes: 1776.4
    settings:
      url: https://huggingface.co/nguyenvulebinh/auto_avsr_av_trlrwlrs2lrs3vox2avsp_base/resolve/main/config.json
      sha256: 555aa10a41405f9f121808fa7161b4c47a5c2a0b4d2b276b4a29579c71fbc959
      megabytes: 0.002
    tokens: *units

auto-avsr-no-lm:
  description: Auto-AVSR's later release for the lips, which uses no language model
  streams: [v]
  language: en
  licence: non-commercial use only
  source: a third party's copy, by nguyenvulebinh on Hugging Face
  score: 20.3% WER on LRS3
  search: {beam: 40}
  files:
    weights:
      url: https://huggingface.co/nguyenvulebinh/auto_avsr_visual_trlrwlrs2lrs3vox2avsp_base/resolve/main/model.safetensors
      sha256: 2fa62ba8750af78d45c5dcddc4eb48bb2187cc12a850903171c45302a8422981
      megabytes: 1001.7
    tokens: *units

# No checksum is known for the files of the models below, so they can only be imported.

auto-avsr-audio: &ma
  description: Auto-AVSR for the sound
  streams: [a]
  language: en
  licence: non-commercial use only
  source: https://github.com/mpc001/Visual_Speech_Recognition_for_Multiple_Languages
  score: 1.0% WER on LRS3
  megabytes: 860
  search: {beam: 40}

ma2022-lrs2:
  <<: *ma
  description: The lip reader of Ma et al. (2022) for LRS2
  streams: [v]
  language: en
  score: 26.1% WER on LRS2
  megabytes: 366
  search: {beam: 40, lm_weight: 0.6, length_bonus: 0.5}

ma2022-lrs3:
  <<: *ma
  description: The lip reader of Ma et al. (2022) for LRS3
  streams: [v]
  language: en
  score: 32.3% WER on LRS3
  megabytes: 366
  search: {beam: 40, lm_weight: 0.6, length_bonus: 0.5}

ma2022-grid:
  <<: *ma
  description: The lip reader of Ma et al. (2022) for GRID
  streams: [v]
  language: en
  score: 4.8% WER on GRID's unseen speakers
  megabytes: 186
  search: {beam: 20, pre_beam: 30}

ma2022-lombard-grid:
  <<: *ma
  description: The lip reader of Ma et al. (2022) for Lombard GRID
  streams: [v]
  language: en
  score: 4.9% WER on Lombard GRID, frontal
  megabytes: 186
  search: {beam: 20, pre_beam: 30}

ma2022-tcd-timit:
  <<: *ma
  description: The lip reader of Ma et al. (2022) for TCD-TIMIT
  streams: [v]
  language: en
  score: 21.8% WER on TCD-TIMIT's unseen speakers
  megabytes: 366
  search: {beam: 40, lm_weight: 0.6, length_bonus: 0.5}

ma2022-mandarin:
  <<: *ma
  description: The lip reader of Ma et al. (2022) for Mandarin
  streams: [v]
  language: zh
  score: 8.0% CER on CMLR
  megabytes: 382
  search: {beam: 20, pre_beam: 30, lm_weight: 0.3, length_bonus: 0.3}

ma2022-spanish:
  <<: *ma
  description: The lip reader of Ma et al. (2022) for Spanish
  streams: [v]
  language: es
  score: 44.5% WER on CMU-MOSEAS
  megabytes: 366
  search: {beam: 30, pre_beam: 45, lm_weight: 0.4}

ma2022-portuguese:
  <<: *ma
  description: The lip reader of Ma et al. (2022) for Portuguese
  streams: [v]
  language: pt
  score: 51.4% WER on CMU-MOSEAS
  megabytes: 365
  search: {beam: 30, pre_beam: 45, lm_weight: 0.3}

ma2022-french:
  <<: *ma
  description: The lip reader of Ma et al. (2022) for French
  streams: [v]
  language: fr
  score: 58.6% WER on CMU-MOSEAS
  megabytes: 365
  search: {beam: 30, pre_beam: 45, lm_weight: 0.3}

av-hubert: &av_hubert
  description: AV-HuBERT Large (Shi et al., 2022) for the lips; the file self_large_vox_433h.pt
  streams: [v]
  language: en
  licence: non-commercial use only
  source: https://facebookresearch.github.io/av_hubert
  score: 26.9% WER on LRS3

av-hubert-av:
  <<: *av_hubert
  description: AV-HuBERT Large for the lips and the sound; the file large_noise_pt_noise_ft_433h.pt
  streams: [av]
  score: 1.4% WER on LRS3

avsr-cocktail:
  description: AV-HuBERT Large, fine-tuned for overlapping speech (Nguyen et al., 2025)
  streams: [av]
  language: en
  licence: CC BY-NC 4.0
  source: https://huggingface.co/nguyenvulebinh/AVSRCocktail

lrw-mstcn: &lrw
  description: ResNet-18 and MS-TCN, which classifies LRW's 500 words
  streams: [v]
  language: en
  licence: non-commercial use only
  source: https://github.com/mpc001/Lipreading_using_Temporal_Convolutional_Networks
  score: 88.9% top-1 on LRW

lrw-dctcn:
  <<: *lrw
  description: ResNet-18 and DC-TCN, which classifies LRW's 500 words
  score: 89.6% top-1 on LRW
