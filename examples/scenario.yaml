# What the simulated hardware does in `make demo`. compute-nodes-1 can absorb the one failure.
defaults: {prepare: 600, deploy: 1200, join: 180}
nodes:
  ctl02: {deploy: 1400}
  cmp13: {fail: deploy}
  cmp22: {prepare: 800}
