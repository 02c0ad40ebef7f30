base: hlr_net_short
crop: {height: 24, width: 40}
video: {region: [24, 40], size: [16, 16]}
model:
  frontends:
    video: {widths: [4, 8], residual: 1, pool: 1}
  encoder: {hidden: 24, attention: 8, dropout: 0}
